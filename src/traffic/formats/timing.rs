//! When an exchange began and how long it took, where its recorder says.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::json::Node;

/// A longer request is a mistake in the recording: the API gives up after an hour.
const LONGEST_US: f64 = 86_400e6;

/// A recorded duration, and the start in microseconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Timed {
    pub start_us: Option<i64>,
    pub duration_us: u64,
}

pub fn read(record: &Node, response: &Node, streamed: bool) -> Option<Timed> {
    let own = record.get("timing").unwrap_or(record);
    let har_time = record.get("startedDateTime").and(record.get("time"));
    let millis = har_time.or(own.any(&["duration_ms", "latency_ms", "elapsed_ms"])).and_then(Node::parse::<f64>);
    let micros = millis.map(|millis| millis * 1e3).or_else(|| go_duration(response.get("duration")?));
    // Recorders write 0 or -1 for a time that they did not take.
    let duration_us = micros.filter(|micros| (1.0..LONGEST_US).contains(micros))?.round() as u64;

    let written = own.any(&["startedDateTime", "started_at", "timestamp"]).and_then(Node::string);
    let written = written.and_then(|text| text.parse::<Timestamp>().ok()).map(Timestamp::as_microsecond);
    // Headers are sent before a stream, and after any other response has been made.
    let by_header = || Some(date_header(response)?.as_microsecond() - if streamed { 0 } else { duration_us as i64 });
    Some(Timed { start_us: written.or_else(by_header), duration_us })
}

/// Go writes `1m2.5s`. A bare number has no unit, and is left unknown.
fn go_duration(node: &Node) -> Option<f64> {
    Some(node.string()?.parse::<SignedDuration>().ok()?.as_secs_f64() * 1e6)
}

fn date_header(response: &Node) -> Option<Timestamp> {
    let headers: Value = response.get("headers")?.parse()?;
    let date = headers.get("Date").or(headers.get("date"))?;
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date.get(0).unwrap_or(date).as_str()?).ok()
}

//! Times of day, as logs write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::tz::Offset;

use super::json::Node;

/// Microseconds since 1970, from a date and time or from a count since then. A time with no zone is in UTC.
pub fn instant(node: &Node) -> Option<i64> {
    let Some(text) = node.string() else { return from_count(node.parse()?) };
    if let Ok(count) = text.parse() {
        return from_count(count);
    }
    let zoneless = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let as_in_http = || DateTimeParser::new().parse_timestamp(&*text).ok();
    Some(text.parse::<Timestamp>().ok().or_else(zoneless).or_else(as_in_http)?.as_microsecond())
}

/// The count may be of seconds, milliseconds, microseconds or nanoseconds. Only one of them gives a date in this century.
fn from_count(count: f64) -> Option<i64> {
    const CENTURY_US: std::ops::Range<f64> = 0.95e15..4.1e15;
    [1e6, 1e3, 1.0, 1e-3].into_iter().map(|unit| count * unit).find(|us| CENTURY_US.contains(us)).map(|us| us as i64)
}

/// The start and the length in microseconds of what a record times under these two keys.
pub fn span(record: &Node, start: &str, end: &str) -> (Option<i64>, Option<f64>) {
    let [start, end] = [start, end].map(|key| instant(record.get(key)?));
    (start, start.zip(end).map(|(start, end)| (end - start) as f64))
}

//! Names what a file that is not traffic appears to be, so that a refusal can say what to do instead.

use super::json::Node;

const SIGNATURES: [(&[u8], &str); 8] = [
    (b"PAR1", "a Parquet file; export its records as JSON Lines"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"SQLite format 3", "a SQLite database; export its records as JSON Lines"),
    (b"BZh", "compressed with bzip2; unpack it first"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"%PDF", "a PDF document"),
    (b"<", "HTML or XML"),
    (b"{'", "printed Python values, which are not JSON; write them with `json.dumps`"),
];

pub const DEFINITIONS: &str = "tool definitions, which `callcost init --from` takes";

/// The keys that a record of each kind has.
const RECORDS: [(&[&str], &str); 12] = [
    (&["resourceLogs"], "OpenTelemetry log records; export the traces instead"),
    (&["resourceMetrics"], "OpenTelemetry metrics, which hold no single requests; export the traces instead"),
    (&["context", "attributes"], "the output of OpenTelemetry's console exporter; export the spans as OTLP JSON"),
    (&["traceID", "spans"], "a Jaeger trace; export the spans as OTLP JSON"),
    (&["traceId", "localEndpoint"], "a Zipkin trace; export the spans as OTLP JSON"),
    (&["observations"], "a Langfuse trace; export the spans as OTLP JSON"),
    (&["traceId", "usageDetails"], "Langfuse observations; export the spans as OTLP JSON"),
    (&["name", "input_schema"], DEFINITIONS),
    (&["model", "messages"], "requests without their responses, which hold the usage"),
    (&["display", "project"], "Claude Code's list of prompts; its transcripts are in the `projects` folder beside it"),
    (&["format", "scenarios"], "callcost's own results, which `callcost report` takes"),
    (&["model", "tasks"], "a scenario, which `callcost run` takes"),
];

/// What a file that starts with these bytes seems to be, as it follows "it seems to be".
pub fn of(start: &[u8]) -> Option<&'static str> {
    let text = start.trim_ascii_start();
    if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| text.starts_with(signature)) {
        return Some(name);
    }
    if start.get(257..262) == Some(b"ustar") {
        return Some("a tar archive; unpack it first");
    }
    if !text.starts_with(b"{") && !text.starts_with(b"[") {
        return of_text(start);
    }
    let value = Node::next(&mut &*text).ok()?;
    let first = value.any(&["data", "tools"]).unwrap_or(&value).items().flatten().next();
    let records = || [&value].into_iter().chain(&first);
    let has_all = |keys: &[&str]| records().any(|record| keys.iter().all(|key| record.get(key).is_some()));
    RECORDS.iter().find(|(keys, _)| has_all(keys)).map(|(_, name)| *name)
}

fn of_text(start: &[u8]) -> Option<&'static str> {
    if start.iter().take(512).any(|byte| *byte < b'\t') {
        let is_otlp = memchr::memmem::find(start, b"service.name").is_some();
        return is_otlp.then_some("OpenTelemetry data as protobuf; export it as OTLP JSON");
    }
    let mut commas = start.split(|byte| *byte == b'\n').map(|line| memchr::memchr_iter(b',', line).count());
    let is_table = commas.next().is_some_and(|header| header >= 2 && commas.next().is_some_and(|row| row >= header));
    is_table.then_some("a CSV table; export the requests as JSON Lines")
}

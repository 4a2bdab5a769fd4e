//! Reads a `results.json` that this release or an earlier one wrote.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use super::schema::{FORMAT, Results, ScenarioResult};
use super::status::{Grade, Status};
use crate::record::Origin;
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};

const LARGEST_FILE: u64 = 1024 * MIB;

/// Reads a `results.json`, or the one in a folder.
pub fn read(path: &Path) -> Result<Results> {
    let path = &if path.is_dir() { path.join("results.json") } else { path.to_owned() };
    let text = files::read_text(path, LARGEST_FILE)?;
    check_format(path, &text)?;
    let mut results: Results = serde_json::from_str(&text)
        .map_err(|error| Problem::new(format!("this is not a whole results.json: {error}")).in_file(path))?;
    for scenario in &mut results.scenarios {
        // Release 0.1.0 had only this flag to tell a rehearsal from a live run.
        if scenario.setup.provenance.from_simulator {
            (scenario.origin, scenario.setup.provenance.origin) = (Origin::Rehearsal, Origin::Rehearsal);
        }
        mark_unfinished(scenario);
    }
    Ok(results)
}

/// Refuses to write over results that only a newer release can read.
pub fn check_replaceable(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut start));
    check_format(path, &encoding_rs::UTF_8.decode(&start).0)
}

/// Reads only as far as the key `format`, which comes first in a file that may be very large.
fn check_format(path: &Path, text: &str) -> Result<()> {
    struct Finder<'f>(&'f mut u32);
    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("results")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
            while let Some(key) = fields.next_key::<String>()? {
                if key == "format" {
                    return fields.next_value().map(|format| *self.0 = format);
                }
                fields.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let mut format = FORMAT;
    let _ = serde_json::Deserializer::from_str(text).deserialize_map(Finder(&mut format));
    if format == FORMAT {
        return Ok(());
    }
    let message = format!(
        "these results have format {format} and this callcost reads format {FORMAT}, so a newer callcost wrote them"
    );
    Err(Problem::new(message).in_file(path).help("update callcost; the file has not been touched"))
}

/// Release 0.1.0 stored an unfinished trial as it stored a wrong answer. These are the signs that it got no grade.
fn mark_unfinished(scenario: &mut ScenarioResult) {
    let keeps_details = scenario.setup.arms.iter().any(|arm| !arm.tools.is_null());
    for trial in &mut scenario.trials {
        let record = &mut trial.record;
        let left_calls_open = record.requests.last().is_some_and(|last| last.calls.direct > 0);
        let got_no_grade =
            scenario.origin == Origin::Simulated || left_calls_open || (keeps_details && record.detail.is_none());
        if record.status == Status::Finished(Grade::Failed) && got_no_grade {
            record.status = Status::Unfinished;
        }
    }
}

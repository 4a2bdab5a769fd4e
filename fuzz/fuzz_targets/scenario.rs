//! Scenario files and their templates.
#![no_main]

use std::sync::LazyLock;

use callcost::internals::util::yaml::Document;
use callcost::{Overrides, Scenario};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    // With no slash, every path that it names stays in the empty folder.
    let document = Document::new(&FOLDER.path().join("s.yaml"), text.replace('/', "_"));
    if let Ok(scenario) = Scenario::from_document(document, &Overrides::default()) {
        scenario.problem("tasks[0].expect", "");
    }
});

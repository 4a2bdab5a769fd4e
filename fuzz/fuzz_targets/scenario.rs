//! Scenario files and their templates.
#![no_main]

use std::sync::LazyLock;

use callcost::Scenario;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    // With no slash, every path that it names stays in the empty folder.
    let file = FOLDER.path().join("s.yaml");
    std::fs::write(&file, text.replace('/', "_")).unwrap();
    if let Ok(scenario) = Scenario::load(file) {
        scenario.problem("tasks[0].expect", "");
    }
});

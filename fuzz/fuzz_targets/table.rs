//! Tables and task files. The first byte chooses the format.
#![no_main]

use std::sync::LazyLock;

use callcost::internals::util::table::{Index, Table};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((format, content)) = bytes.split_first() else { return };
    let file = FOLDER.path().join(["t.csv", "t.json", "t.jsonl"][usize::from(format % 3)]);
    std::fs::write(&file, content).unwrap();
    if let Some(table) = Table::read(&file, None).ok().filter(|table| !table.is_empty()) {
        let row = table.row(0);
        let _ = Index::new(table).lookup(&row);
    }
});

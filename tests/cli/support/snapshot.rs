//! Compares all that a command printed with a reviewed copy in `tests/cli/snapshots`.

use std::cell::Cell;

use super::{Outcome, root};

/// What differs from one run to the next, and what stands in for it.
const CHANGING: [(&str, &str); 4] = [
    (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
    (r"\S*/\.tmp\w{6}", "PROJECT"),
    (r" +\d[\d,.]* m?s\b", " TIME"),
    (r"\b(20\d\d)-\d\d-\d\d\b", "DATE"),
];

thread_local! {
    static TAKEN: Cell<u32> = const { Cell::new(0) };
}

impl Outcome {
    /// The same as [`Self::snapshot`] without stdout, for a run whose figures depend on how long it took.
    #[track_caller]
    pub fn snapshot_stderr(self) -> Self {
        Self { stdout: String::new(), stderr: self.stderr.clone(), ..self }.snapshot();
        self
    }

    /// Asserts the exit code and both streams, whole. `INSTA_UPDATE=always cargo test` writes the copies anew.
    #[track_caller]
    pub fn snapshot(self) -> Self {
        // The test harness names each thread after its test.
        let test = std::thread::current().name().unwrap().replace("::", "-");
        TAKEN.set(TAKEN.get() + 1);
        let name = if TAKEN.get() == 1 { test } else { format!("{test}-{}", TAKEN.get()) };

        let mut text = format!("exit code: {}\n", self.code.map_or("none".to_owned(), |code| code.to_string()));
        for (stream, printed) in [("stderr", &self.stderr), ("stdout", &self.stdout)] {
            if !printed.is_empty() {
                text += &format!("--- {stream}\n{}", printed.replace(root().to_str().unwrap(), "REPOSITORY"));
            }
        }
        let mut settings = insta::Settings::new();
        settings.set_snapshot_path(root().join("tests/cli/snapshots"));
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.set_filters(CHANGING);
        settings.bind(|| insta::assert_snapshot!(name, text));
        self
    }
}

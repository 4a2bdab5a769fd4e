//! Results that were recorded earlier, one call a line.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::api::Text;
use crate::record::Answer;
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    tool: String,
    task: Option<String>,
    #[serde(default)]
    input: Map<String, Value>,
    #[serde(borrow)]
    result: &'a RawValue,
    #[serde(default)]
    is_error: bool,
}

/// The answers to each call, by tool and arguments.
pub struct RecordedResults(HashMap<(String, String), Answers>);

/// In the order of the file.
#[derive(Default)]
struct Answers {
    all: Vec<Answer>,
    by_task: HashMap<String, Vec<Answer>>,
}

impl RecordedResults {
    pub fn read(path: &Path) -> Result<Self> {
        let mut answers = HashMap::<_, Answers>::new();
        let text = files::read_text(path, 256 * MIB)?;
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let line = crate::util::json::well_formed(line.as_bytes());
            let line: Line = serde_json::from_slice(&line).map_err(|error| {
                let cause = error.to_string().replace(" at line 1 ", " at ");
                Problem::new(format!("this is not a recorded call: {cause}"))
                    .at_line(path, index + 1)
                    .help(r#"write one call a line: {"tool": "name", "input": {...}, "result": "text"}"#)
            })?;
            // A result that is not a string stands for its own JSON text.
            let result = serde_json::from_str::<Text>(line.result.get()).unwrap_or_else(|_| line.result.get().into());
            let answer = Answer { is_error: line.is_error, ..Answer::ok(result) };
            let answers = answers.entry((line.tool, key(&line.input.into()))).or_default();
            if let Some(task) = line.task {
                answers.by_task.entry(task).or_default().push(answer.clone());
            }
            answers.all.push(answer);
        }
        Ok(Self(answers))
    }

    /// The answer to a call that has been made `repeats` times before. The last one stands from then on.
    pub fn answer(&self, task: &str, tool: &str, input: &Value, repeats: usize) -> Option<Answer> {
        let answers = self.0.get(&(tool.to_owned(), key(input)))?;
        let answers = answers.by_task.get(task).unwrap_or(&answers.all);
        answers.get(repeats).or(answers.last()).cloned()
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|(_, input)| input.as_str())
    }
}

/// Arguments as they are matched. JSON writers differ on whether a whole number is `2` or `2.0`.
fn key(input: &Value) -> String {
    let mut json = Vec::new();
    crate::util::table::compact_json(&canonical(input), &mut json);
    String::from_utf8(json).expect("it was text")
}

/// Arguments as text that does not depend on the order of their keys.
pub fn canonical(arguments: &Value) -> String {
    let mut sorted = arguments.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

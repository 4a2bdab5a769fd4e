//! The solution that repeats a recorded turn.

use std::collections::HashMap;

use super::text::{python, quoted};
use crate::tools::sandbox::function_names;
use crate::traffic::conversations::{Call, Turn};

/// The Python names of a scenario's tools.
pub struct Functions<'a> {
    names: HashMap<&'a str, String>,
    /// A variable that hides no tool.
    results: String,
}

impl<'a> Functions<'a> {
    pub fn of(tools: &[&'a str]) -> Self {
        let names: HashMap<_, _> = tools.iter().copied().zip(function_names(tools)).collect();
        let mut results = "results".to_owned();
        while names.values().any(|name| *name == results) {
            results.push('_');
        }
        Self { names, results }
    }

    pub fn call(&self, tool: &str, input: &serde_json::Value) -> String {
        format!("{}({})", self.names[tool], python(input))
    }

    /// Makes the turn's calls in their batches, and prints as much as its answer was long.
    pub fn solution(&self, turn: &Turn) -> String {
        if turn.batches.is_empty() {
            return format!("print({})\n", quoted(&turn.answer));
        }
        let results = &self.results;
        let call = |call: &Call| self.call(&call.tool, &call.input);
        let step = |batch: &Vec<Call>| match &batch[..] {
            [only] => format!("{results}.append(await {})\n", call(only)),
            _ => {
                let calls: String = batch.iter().map(|each| format!("    {},\n", call(each))).collect();
                format!("{results} += await asyncio.gather(*[\n{calls}])\n")
            }
        };
        let import = if turn.batches.iter().any(|batch| batch.len() > 1) { "import asyncio\n" } else { "" };
        let steps: String = turn.batches.iter().map(step).collect();
        let printed = turn.answer.chars().count().max(1);
        format!("{import}{results} = []\n{steps}print(\"\\n\".join({results})[:{printed}])\n")
    }
}

//! The solution that repeats a recorded turn.

use std::collections::HashMap;

use super::text::python;
use crate::tools::sandbox::function_names;
use crate::traffic::conversations::{Call, Turn};

/// The Python names of a scenario's tools.
pub struct Functions<'a> {
    names: HashMap<&'a str, String>,
}

impl<'a> Functions<'a> {
    pub fn of(tools: &[&'a str]) -> Self {
        Self { names: tools.iter().copied().zip(function_names(tools)).collect() }
    }

    pub fn call(&self, tool: &str, input: &serde_json::Value) -> String {
        format!("{}({})", self.names[tool], python(input))
    }

    /// Makes the turn's calls in their batches. It prints nothing, which leaves the real script to the simulator.
    pub fn solution(&self, turn: &Turn) -> String {
        if turn.batches.is_empty() {
            return "pass".to_owned();
        }
        let call = |call: &Call| self.call(&call.tool, &call.input);
        let step = |batch: &Vec<Call>| match &batch[..] {
            [only] => format!("await {}\n", call(only)),
            _ => {
                let calls: String = batch.iter().map(|each| format!("    {},\n", call(each))).collect();
                format!("await asyncio.gather(*[\n{calls}])\n")
            }
        };
        let import = if turn.batches.iter().any(|batch| batch.len() > 1) { "import asyncio\n" } else { "" };
        import.to_owned() + &turn.batches.iter().map(step).collect::<String>()
    }
}

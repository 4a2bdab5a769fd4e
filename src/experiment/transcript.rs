//! A trial as a person would read it, short enough to keep in the results.

use std::collections::HashMap;

use serde_json::Value;

use crate::api::Block;
use crate::cost::meter::script_failed;
use crate::record::{ToolCall, Trial};
use crate::results::Step;
use crate::scenario::SCRIPT_TOOL;
use crate::util::words::amount;

const TEXT_CHARS: usize = 3000;
const CALL_CHARS: usize = 300;
/// Of calls that follow one another, this many are shown.
const CALLS_IN_A_ROW: usize = 6;
const MOST_STEPS: usize = 200;

pub(super) fn of(trial: &Trial) -> Vec<Step> {
    let mut transcript = Transcript::default();
    let mut prompts = trial.prompts.iter().enumerate().peekable();
    for exchange in &trial.exchanges {
        while let Some((_, prompt)) = prompts.next_if(|(turn, _)| *turn <= exchange.turn) {
            let content: Value = serde_json::from_str(prompt.get()).unwrap_or_default();
            let text = content.as_str().or(content[0]["text"].as_str()).unwrap_or_default();
            let untagged = trial.tag.as_deref().and_then(|tag| text.strip_prefix(tag)).unwrap_or(text);
            transcript.push(Step::User { text: cut(untagged.trim(), TEXT_CHARS) });
        }
        for block in &exchange.response.content {
            transcript.block(block);
        }
        for call in &exchange.calls {
            transcript.call(call);
        }
    }
    let mut steps = transcript.steps;
    if steps.len() > MOST_STEPS {
        let middle = MOST_STEPS / 2..steps.len() - MOST_STEPS / 2;
        let text = format!("[{} steps left out]", middle.len());
        steps.splice(middle, [Step::Assistant { text }]);
    }
    steps
}

fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}… [{} more bytes]", &text[..end], amount((text.len() - end) as f64)),
        None => text.to_owned(),
    }
}

#[derive(Default)]
struct Transcript {
    steps: Vec<Step>,
    /// Each script's number, by its id.
    scripts: HashMap<String, usize>,
    /// The server's calls that have no result yet.
    pending: HashMap<String, Block>,
    calls_in_a_row: usize,
}

impl Transcript {
    fn push(&mut self, step: Step) {
        self.calls_in_a_row = if matches!(step, Step::Call { .. }) { self.calls_in_a_row + 1 } else { 0 };
        match (self.steps.last_mut(), step) {
            (Some(Step::Omitted { calls }), Step::Call { .. }) => *calls += 1,
            (_, Step::Call { .. }) if self.calls_in_a_row > CALLS_IN_A_ROW => {
                self.steps.push(Step::Omitted { calls: 1 })
            }
            // Citations cut one answer into many blocks.
            (Some(Step::Assistant { text }), Step::Assistant { text: more }) if text.len() < TEXT_CHARS => {
                text.push_str(&more)
            }
            (_, step) => self.steps.push(step),
        }
    }

    fn script(&mut self, id: &str, input: &str) -> usize {
        let fields: Value = serde_json::from_str(input).unwrap_or_default();
        let is_shell = fields.get("path").is_none();
        let code = fields["code"].as_str().or(fields["command"].as_str().filter(|_| is_shell)).unwrap_or(input);
        self.push(Step::Script { code: cut(code.trim_matches('\n'), TEXT_CHARS) });
        let number = self.scripts.len() + 1;
        *self.scripts.entry(id.to_owned()).or_insert(number)
    }

    fn block(&mut self, block: &Block) {
        let field = |block: &Block, name| block.raw_field(name).map_or(String::new(), |value| value.get().to_owned());
        if let Some(text) = block.text().filter(|text| !text.trim().is_empty()) {
            self.push(Step::Assistant { text: cut(&text, TEXT_CHARS) });
        } else if block.starts_code() {
            self.script(block.id(), &field(block, "input"));
        } else if block.ends_code() {
            let content: Value = block.field("content").unwrap_or_default();
            let printed: Vec<&str> =
                ["stdout", "stderr", "error_code"].iter().filter_map(|key| content[key].as_str()).collect();
            let text = if printed.is_empty() { content.to_string() } else { printed.concat() };
            self.push(Step::ScriptOutput { text: cut(&text, TEXT_CHARS), failed: script_failed(block) });
        } else if block.kind() == "server_tool_use" {
            self.pending.insert(block.id().to_owned(), block.clone());
        } else if let Some(call) = block.tool_use_id().and_then(|id| self.pending.remove(id)) {
            let failed = block.field::<Value>("content").is_some_and(|content| content.get("error_code").is_some());
            let script = call.script().and_then(|id| self.scripts.get(id).copied());
            let (input, result) = (cut(&field(&call, "input"), CALL_CHARS), cut(&field(block, "content"), CALL_CHARS));
            self.push(Step::Call { name: call.name().to_owned(), input, result, failed, script });
        }
    }

    fn call(&mut self, call: &ToolCall) {
        if call.name != SCRIPT_TOOL {
            return self.answered(call, call.script.as_ref().and_then(|id| self.scripts.get(id).copied()));
        }
        let number = self.script(&call.id, call.input.get());
        for nested in &call.answer.nested {
            self.answered(nested, Some(number));
        }
        self.push(Step::ScriptOutput { text: cut(&call.answer.result, TEXT_CHARS), failed: call.answer.is_error });
    }

    fn answered(&mut self, call: &ToolCall, script: Option<usize>) {
        let (input, result) = (cut(call.input.get(), CALL_CHARS), cut(&call.answer.result, CALL_CHARS));
        self.push(Step::Call { name: call.name.clone(), input, result, failed: call.answer.is_error, script });
    }
}

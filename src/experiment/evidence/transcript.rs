//! A trial as a person would read it, short enough to keep in the results.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::api::Block;
use crate::cost::meter::script_failed;
use crate::record::{ToolCall, Trial};
use crate::results::Step;
use crate::scenario::SCRIPT_TOOL;
use crate::util::words::{amount, plain};

const TEXT_CHARS: usize = 3000;
const CALL_CHARS: usize = 300;
/// Of calls that follow one another, this many are always shown.
const FIRST_CALLS: usize = 3;
/// This many more are shown if they explain the answer.
const TELLING_CALLS: usize = 12;
const MOST_STEPS: usize = 200;

pub(super) fn of(trial: &Trial) -> Vec<Step> {
    let mut transcript = Transcript::default();
    let mut prompts = trial.prompt_texts().enumerate().peekable();
    for exchange in &trial.exchanges {
        while let Some((_, prompt)) = prompts.next_if(|(turn, _)| *turn <= exchange.turn) {
            transcript.push(Step::User { text: cut(&prompt, TEXT_CHARS) });
        }
        for block in &exchange.response.content {
            transcript.block(block);
        }
        for call in &exchange.calls {
            transcript.call(call);
        }
    }
    let mut steps = shortened(transcript.steps);
    if steps.len() > MOST_STEPS {
        let middle = MOST_STEPS / 2..steps.len() - MOST_STEPS / 2;
        let text = format!("[{} steps left out]", middle.len());
        steps.splice(middle, [Step::Assistant { text }]);
    }
    steps
}

/// Leaves out the calls that explain nothing.
fn shortened(steps: Vec<Step>) -> Vec<Step> {
    let said = steps.iter().filter_map(|step| match step {
        Step::Assistant { text } => Some(text.as_str()),
        _ => None,
    });
    let said = said.collect::<Vec<_>>().join("\n");
    let is_call = |step: &Step| matches!(step, Step::Call { .. });
    let mut short = Vec::new();
    for run in steps.chunk_by(|a, b| is_call(a) && is_call(b)) {
        let telling = telling_calls(run, &said);
        for (index, step) in run.iter().enumerate() {
            match short.last_mut() {
                _ if index < FIRST_CALLS || telling.contains(&index) => short.push(step.clone()),
                Some(Step::Omitted { calls }) => *calls += 1,
                _ => short.push(Step::Omitted { calls: 1 }),
            }
        }
    }
    short
}

/// The last call, each tool's first, those that failed, and those with an argument that the model went on to name.
fn telling_calls(run: &[Step], said: &str) -> HashSet<usize> {
    let mut by_reason: HashMap<String, Vec<usize>> = HashMap::new();
    let (mut tools, mut firsts, mut failures) = (HashSet::new(), Vec::new(), Vec::new());
    for (index, step) in run.iter().enumerate() {
        let Step::Call { name, input, failed, .. } = step else { continue };
        if tools.insert(name) {
            firsts.push(index);
        }
        if *failed {
            failures.push(index);
        }
        let arguments: serde_json::Map<String, Value> = serde_json::from_str(input).unwrap_or_default();
        for value in arguments.values().map(plain).filter(|value| names(said, value)) {
            by_reason.entry(value).or_default().push(index);
        }
    }
    // An argument that many calls share, such as the quarter, singles out none of them.
    let mut named: Vec<Vec<usize>> = by_reason.into_values().filter(|calls| calls.len() <= TELLING_CALLS / 2).collect();
    named.sort_by_key(|calls| (calls.len(), calls[0]));
    let (last, failures) = (run.len() - 1, failures.into_iter().take(FIRST_CALLS));
    let ranked = [last].into_iter().chain(failures).chain(named.concat()).chain(firsts);
    ranked.collect::<indexmap::IndexSet<_>>().into_iter().take(TELLING_CALLS).collect()
}

/// Whether a text holds this value as whole words.
fn names(text: &str, value: &str) -> bool {
    let stands_alone = |(at, _): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + value.len()..].starts_with(char::is_alphanumeric)
    };
    !value.is_empty() && text.match_indices(value).any(stands_alone)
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
}

impl Transcript {
    fn push(&mut self, step: Step) {
        match (self.steps.last_mut(), step) {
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

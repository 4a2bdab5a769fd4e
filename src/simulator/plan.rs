//! The work of a task, whichever mode does it: the calls, their results, what the model reads and what it says.

use serde_json::Value;

use crate::api::{Block, Raw, Settings, Text};
use crate::record::{Answer, Exchange, ToolCall, Trial};
use crate::scenario::SCRIPT_TOOL;
use crate::tools::spells_out_output;

/// One conversation. It comes from a solution, a recorded trial or a log.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub turns: Vec<Turn>,
}

/// What the user said, and all that followed until the next time.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub prompt: Text,
    /// Each batch holds calls that can be made together.
    pub batches: Vec<Vec<Call>>,
    /// A script that makes the calls. Without one, its length is assumed.
    pub script: Option<Text>,
    /// What that script prints for the model to read. Without it, a share of the results is assumed.
    pub printed: Option<Text>,
    /// What the model says. If this is only what was printed, some words around it are assumed.
    pub answer: Text,
    /// How long the user took to write the prompt.
    pub pause_us: u64,
}

/// A call that the model or its script makes.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    pub input: Raw,
    pub answer: Answer,
    pub duration_us: u64,
    /// Whether making it again changes nothing.
    pub repeatable: bool,
    /// Whether its tool's description spells out the output.
    pub documented: bool,
}

impl Call {
    /// An instant read whose output is not documented.
    pub fn new(name: impl Into<String>, input: Raw, result: impl Into<Text>) -> Self {
        let answer = Answer::ok(result);
        Self { name: name.into(), input, answer, duration_us: 0, repeatable: true, documented: false }
    }

    fn recorded(call: &ToolCall) -> Self {
        Self {
            answer: call.answer.clone(),
            duration_us: call.timing.duration_us,
            repeatable: call.answer.handling == crate::record::Handling::Ran,
            ..Self::new(&call.name, call.input.clone(), Text::default())
        }
    }
}

impl Plan {
    /// What a recorded trial did. Only a direct trial shows which calls could be made together.
    pub fn from_trial(trial: &Trial) -> Self {
        let mut plan = Self::default();
        for (index, prompt) in trial.prompts.iter().enumerate() {
            let mut turn = Turn { prompt: text_of(prompt).into(), ..Turn::default() };
            for exchange in trial.exchanges.iter().filter(|exchange| exchange.turn == index) {
                turn.record(exchange);
            }
            plan.turns.push(turn);
        }
        plan.mark_documented(&trial.settings);
        plan
    }

    /// Reads from the descriptions in a request which tools spell out their output.
    pub fn mark_documented(&mut self, settings: &Settings) {
        let mut known = std::collections::HashMap::new();
        for call in self.calls_mut() {
            call.documented = *known.entry(call.name.clone()).or_insert_with(|| {
                let tool = settings.tools.iter().find(|tool| tool.name == call.name);
                tool.and_then(|tool| tool.field("description").as_str()).is_some_and(spells_out_output)
            });
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.turns.iter().flat_map(Turn::calls)
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        self.turns.iter_mut().flat_map(|turn| turn.batches.iter_mut().flatten())
    }
}

impl Turn {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.batches.iter().flatten()
    }

    /// Takes in one response and its calls. The last script of a turn is taken for the one that worked.
    fn record(&mut self, exchange: &Exchange) {
        let field = |block: &Block, outer: &str, inner: &str| {
            block.field::<Value>(outer).and_then(|value| value[inner].as_str().map(Text::from))
        };
        for block in &exchange.response.content {
            if block.starts_code() || block.name() == SCRIPT_TOOL {
                self.script = field(block, "input", "code");
            } else if block.ends_code() {
                self.printed = field(block, "content", "stdout");
            }
        }
        let mut batch = Vec::new();
        for call in &exchange.calls {
            if call.name == SCRIPT_TOOL {
                self.batches.extend(call.answer.nested.iter().map(|nested| vec![Call::recorded(nested)]));
                self.printed = Some(call.answer.result.clone());
            } else {
                batch.push(Call::recorded(call));
            }
        }
        if !batch.is_empty() {
            self.batches.push(batch);
        }
        self.answer = exchange.response.closing_text().into();
    }
}

/// The text of a message's content, which is a string or a list of blocks.
fn text_of(content: &Raw) -> String {
    let content: Value = serde_json::from_str(content.get()).unwrap_or_default();
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// Seconds as microseconds.
pub(super) fn micros(seconds: f64) -> u64 {
    (seconds * 1e6 + 0.5) as u64
}

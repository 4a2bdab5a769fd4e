//! Refits the assumptions from what a real model did.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::assumptions::{Assumptions, Behaviour};
use super::history::History;
use super::request::RequestBody;
use super::steps::{self, Step, TurnSteps};
use super::trials::Simulator;
use crate::api::{Block, raw};
use crate::cost::meter::count_passes;
use crate::cost::tokens;
use crate::record::{Case, Ending, Exchange, Origin, Trial};
use crate::scenario::SCRIPT_TOOL;

/// Output after smaller results than this is mostly remarks, and says nothing about sifting.
const WORTH_SIFTING: u64 = 1000;

#[derive(Default)]
struct Samples(BTreeMap<&'static str, Vec<f64>>);

impl Samples {
    fn add(&mut self, name: &'static str, value: f64) {
        self.0.entry(name).or_default().push(value);
    }
}

impl Assumptions {
    /// Refits what these live trials of the simulator's scenario can tell. What the scenario sets stays.
    pub fn calibrated(&self, simulator: &Simulator, live: &[Trial]) -> Self {
        let mut samples = Samples::default();
        for trial in live.iter().filter(|trial| trial.origin == Origin::Live && trial.ending == Ending::Answered) {
            observe(&mut samples, simulator, trial, &self.at(Case::Typical));
        }
        let mut calibrated = self.clone();
        samples.0.into_iter().for_each(|(name, values)| calibrated.refit(name, values));
        calibrated
    }
}

/// A trial that no longer fits the scenario gives what it can, or nothing.
fn observe(samples: &mut Samples, simulator: &Simulator, trial: &Trial, typical: &Behaviour) -> Option<()> {
    let turns = simulator.plans.get(trial.key.task.as_ref()?)?;
    trial.exchanges.iter().for_each(|exchange| observe_speed(samples, exchange));
    let preamble = simulator.preambles.of(&RequestBody::parse(trial.settings.json().as_bytes()).ok()?).ok()?;
    let flawless = Behaviour { mixed_script_bytes: typical.mixed_script_bytes, ..Behaviour::default() };
    for (turn, ideal) in steps::of_turns(turns, &preamble, &flawless).ok()?.iter().enumerate() {
        let exchanges: Vec<&Exchange> = trial.exchanges.iter().filter(|exchange| exchange.turn == turn).collect();
        observe_steps(samples, ideal, &exchanges);
    }
    observe_tokens(samples, History::new(preamble), trial, typical)
}

fn observe_speed(samples: &mut Samples, exchange: &Exchange) {
    let (timing, response) = (exchange.timing, &exchange.response);
    let in_container = response.content.iter().any(|block| block.starts_code() || block.ends_code());
    match (count_passes(response), timing.first_token_us, response.usage.output_tokens) {
        (0, ..) => samples.add("resume_seconds", timing.duration_us as f64 / 1e6),
        (1, Some(first_us), Some(output)) if !in_container => {
            samples.add("pass_seconds", first_us as f64 / 1e6);
            samples.add("output_token_ms", timing.duration_us.saturating_sub(first_us) as f64 / 1e3 / output as f64);
        }
        _ => {}
    }
}

/// Sets one turn beside the way that a flawless model would have taken it.
fn observe_steps(samples: &mut Samples, ideal: &TurnSteps, exchanges: &[&Exchange]) {
    let planned = |test: fn(&Step) -> bool| ideal.steps.iter().filter(|step| test(step)).count() as f64;
    let count = |test: &dyn Fn(&Block) -> bool| {
        let by_response = exchanges.iter().map(|e| e.response.content.iter().filter(|block| test(block)).count());
        by_response
            .filter(|blocks| *blocks > 0)
            .fold((0.0, 0.0), |(all, responses), n| (all + n as f64, responses + 1.0))
    };
    let (scripts, _) = count(&|block| block.starts_code() || block.name() == SCRIPT_TOOL);
    match ideal.extra {
        Some(name @ "extra_direct_passes") if scripts == 0.0 => {
            let (_, passes) = count(&Block::is_client_call);
            samples.add(name, passes - planned(|step| matches!(step, Step::Direct { last: true, .. })));
        }
        Some(name) if name != "extra_direct_passes" && scripts > 0.0 => {
            let is_script = |step: &Step| match step {
                Step::Direct { call, .. } => call.name == SCRIPT_TOOL,
                other => matches!(other, Step::Script(_)),
            };
            samples.add(name, scripts - planned(is_script));
        }
        _ => {}
    }
    let searches = planned(|step| matches!(step, Step::Search(_)));
    if searches > 0.0 {
        samples.add("extra_searches", count(&|block| block.name().starts_with("tool_search_tool")).0 - searches);
    }
    let (calls, round_trips) = count(&|block| block.is_client_call() && block.script().is_some());
    let could_share = planned(|step| matches!(step, Step::FromCode { last: false, .. }));
    if calls > 0.0 && could_share > 0.0 {
        samples.add("sequential_share", 1.0 - (calls - round_trips) / could_share);
    }
}

/// Reads the conversation as the simulator would, and sets its counts beside the API's.
fn observe_tokens(samples: &mut Samples, mut history: History, trial: &Trial, typical: &Behaviour) -> Option<()> {
    let say = |history: &mut History, role: &str, content: Value| {
        history.push(&raw(&json!({ "role": role, "content": content }))).ok()
    };
    let preamble = history.preamble.clone();
    let (mut billed, mut estimated, mut unseen, mut sifted, mut sifting) = (0, 0, 0, 0, 0.0);
    for exchange in &trial.exchanges {
        if exchange.turn == history.turns.len() {
            say(&mut history, "user", json!(trial.prompts.get(exchange.turn)?))?;
        }
        let (response, usage) = (&exchange.response, &exchange.response.usage);
        let first_pass = response.first_pass_prompt.or((count_passes(response) == 1).then(|| usage.prompt()));
        if let Some(prompt) = first_pass.filter(|_| history.open_call.is_none()) {
            (billed, estimated) = (billed + prompt, estimated + history.prompt.tokens() + unseen);
        }
        // Thinking is billed but not shown, so it is what the output leaves once the rest is counted.
        let (thoughts, shown): (Vec<&Block>, Vec<&Block>) =
            response.content.iter().partition(|b| b.kind().ends_with("thinking"));
        let size = |wanted: &dyn Fn(&Block) -> bool| -> u64 {
            let written = shown.iter().filter(|block| !block.is_result() && block.script().is_none() && wanted(block));
            written.map(|block| tokens::block(preamble.tokenizer, &json!(block), exchange.calls.len() > 1)).sum()
        };
        let output = usage.output_tokens.unwrap_or(0);
        if !thoughts.is_empty() {
            unseen += output.saturating_sub(size(&|_| true));
        }
        if history.unread >= WORTH_SIFTING {
            let ends_turn = exchange.calls.is_empty();
            let needed = size(&|block| ends_turn || block.kind() != "text") as f64;
            sifting += output as f64 - needed - if ends_turn { 0.0 } else { typical.remark_tokens };
            sifted += history.unread;
        }
        if !shown.is_empty() {
            say(&mut history, "assistant", json!(shown))?;
        }
        let results = exchange
            .calls
            .iter()
            .map(|call| json!({ "type": "tool_result", "tool_use_id": call.id, "content": call.answer.result }));
        if !exchange.calls.is_empty() {
            say(&mut history, "user", results.collect())?;
        }
    }
    samples.add("token_scale", billed as f64 / estimated as f64);
    samples.add(if preamble.thinks { "sifting" } else { "sifting_without_thinking" }, sifting / sifted as f64);
    Some(())
}

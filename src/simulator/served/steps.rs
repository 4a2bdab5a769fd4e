//! Spells out the model's passes, with the texts of the plan.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::request::reject;
use crate::api::{ApiError, Text, raw};
use crate::record::{Answer, Timing, ToolCall};
use crate::scenario::SCRIPT_TOOL;
use crate::simulator::assumptions::Draw;
use crate::simulator::engine::behaviour::{Action, Behaviour, Code, Script};
use crate::simulator::engine::counted::{Search, script_line, search_result, spoken};
use crate::simulator::engine::estimate::Estimate;
use crate::simulator::engine::preamble::Preamble;
use crate::simulator::plan::{Call, Plan, Turn};

/// What becomes one content block. `last` ends the blocks that are written or awaited together.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Search { input: Value, last: bool },
    Found(Value),
    Script(Text),
    Output(Text),
    Direct { call: Call, last: bool },
    FromCode { call: Call, last: bool },
    Answer(String),
}

/// One user turn, step by step. The last step is the answer.
#[derive(Debug, Default)]
pub(super) struct TurnSteps {
    pub steps: Vec<Step>,
    /// The assumed output of each pass, by the index of its first step.
    pub assumed: HashMap<usize, f64>,
}

/// The steps of each turn.
pub(super) fn of_plan(plan: &Plan, estimate: &Estimate, draw: &Draw) -> Result<Vec<TurnSteps>, ApiError> {
    let preamble = &estimate.preamble;
    check_tools(plan, preamble)?;
    let mut behaviour = Behaviour::new(&estimate.plan, preamble, draw);
    let mut turns = Vec::new();
    for (turn, counted) in plan.turns.iter().zip(&estimate.plan.turns) {
        behaviour.take(counted);
        let mut writer = StepWriter { turn, calls: turn.calls().collect(), preamble, draw, steps: Vec::new() };
        let mut assumed = HashMap::new();
        for pass in &behaviour.passes {
            assumed.insert(writer.steps.len(), pass.assumed);
            writer.add(&pass.action);
        }
        turns.push(TurnSteps { steps: writer.steps, assumed });
    }
    Ok(turns)
}

fn check_tools(plan: &Plan, preamble: &Preamble) -> Result<(), ApiError> {
    // A recorded model may have called a tool that it was never offered, and been told so.
    for Call { name, .. } in plan.calls().filter(|call| !call.answer.is_error) {
        match preamble.tool(name) {
            None if !preamble.is_self_hosted => {
                return reject(format!("the task's solution calls `{name}`, which is not in tools"));
            }
            Some(tool) if tool.is_deferred() && preamble.search_tool().is_none() => {
                return reject(format!("`{name}` has defer_loading, and there is no tool search tool to find it"));
            }
            _ => {}
        }
    }
    Ok(())
}

struct StepWriter<'a> {
    turn: &'a Turn,
    calls: Vec<&'a Call>,
    preamble: &'a Preamble,
    draw: &'a Draw,
    steps: Vec<Step>,
}

impl StepWriter<'_> {
    fn add(&mut self, action: &Action) {
        let ask = |search: &Search, last| Step::Search { input: search.input.clone(), last };
        let found = |search: &Search| Step::Found(search_result(&search.found));
        match *action {
            Action::Search { search, .. } => self.steps.extend([ask(search, true), found(search)]),
            Action::Calls { calls, search } => {
                self.steps.extend(search.map(|search| ask(search, false)));
                self.together(calls, |call, last| Step::Direct { call, last });
                // A server's call beside a client's runs at the start of the next request.
                self.steps.extend(search.map(found));
            }
            Action::Script(script) if self.preamble.is_self_hosted => {
                self.steps.push(Step::Direct { call: self.self_hosted(&script), last: true });
            }
            Action::Script(script) => {
                self.steps.push(Step::Script(self.code(&script)));
                for calls in script.groups(self.draw) {
                    self.together(calls, |call, last| Step::FromCode { call, last });
                }
                self.steps.push(Step::Output(self.output(&script)));
            }
            Action::Answer => self.steps.push(Step::Answer(spoken(&self.turn.answer).to_owned())),
        }
    }

    fn together(&mut self, calls: &[usize], step: fn(Call, bool) -> Step) {
        for (index, call) in calls.iter().enumerate() {
            self.steps.push(step(self.calls[*call].clone(), index + 1 == calls.len()));
        }
    }

    fn code(&self, script: &Script) -> Text {
        match script.code {
            Code::Solution => self.turn.script.clone().unwrap_or_default(),
            Code::Lines(calls) => calls.iter().map(|call| script_line(self.calls[*call])).collect::<String>().into(),
        }
    }

    fn output(&self, script: &Script) -> Text {
        let mut output: String = script.handed_on.iter().flatten().map(|call| script_line(self.calls[*call])).collect();
        let (share, shown) = script.excerpt;
        let results: Vec<&str> = shown.iter().flatten().map(|call| &*self.calls[*call].answer.result).collect();
        let mut left = (share * results.iter().map(|result| result.len()).sum::<usize>() as f64) as usize;
        for result in results {
            if left > 0 {
                output.extend([&result[..result.floor_char_boundary(left)], "\n"]);
            }
            left = left.saturating_sub(result.len());
        }
        if script.prints_output {
            output += self.turn.printed.as_deref().unwrap_or_default();
        }
        output.into()
    }

    /// A script as one call of the client's own tool, with the calls that it makes on the way.
    fn self_hosted(&self, script: &Script) -> Call {
        let (mut nested, mut start_us) = (Vec::new(), 0u64);
        for group in script.groups(self.draw) {
            let calls = group.iter().map(|call| self.calls[*call]);
            for call in calls.clone() {
                nested.push(ToolCall {
                    id: format!("call_{}", nested.len() + 1),
                    name: call.name.clone(),
                    input: call.input.clone(),
                    script: None,
                    timing: Timing { start_us, first_token_us: None, duration_us: call.duration_us },
                    answer: call.answer.clone(),
                });
            }
            start_us = start_us.saturating_add(calls.map(|call| call.duration_us).max().unwrap_or(0));
        }
        let mut call = Call::new(SCRIPT_TOOL, raw(&json!({ "code": self.code(script) })), Text::default());
        (call.answer, call.duration_us) = (Answer { nested, ..Answer::ok(self.output(script)) }, start_us);
        call
    }
}

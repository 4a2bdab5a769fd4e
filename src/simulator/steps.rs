//! Turns a plan into what the model does, given a request's tools and one end of the assumptions.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::json;

use super::assumptions::Behaviour;
use super::plan::{Call, Turn};
use super::preamble::Preamble;
use super::rules::reject;
use crate::api::{ApiError, Text, raw};
use crate::record::{Answer, Timing, ToolCall};
use crate::scenario::{Callers, SCRIPT_TOOL};

/// How many tools one search returns.
const SEARCH_LIMIT: usize = 5;
/// Results this small are simply printed, so their shape needs no exploring.
const SMALL_RESULT_BYTES: usize = 1000;

/// What becomes one content block.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Search(Vec<String>),
    Found(Vec<String>),
    Script(Text),
    Output(Text),
    /// A call that the model makes. `last` ends its batch.
    Direct {
        call: Arc<Call>,
        last: bool,
    },
    FromCode {
        call: Arc<Call>,
        last: bool,
    },
    Answer(Text),
}

/// One user turn, step by step. The last step is the answer.
#[derive(Debug, Default)]
pub(super) struct TurnSteps {
    pub steps: Vec<Step>,
    /// The steps that write a script other than the solution, which cost a share of the solution's tokens.
    pub drafts: HashSet<usize>,
    pub solution: Text,
    /// The assumption that sets this turn's extra passes, if one does.
    pub extra: Option<&'static str>,
}

type Batch = Vec<Arc<Call>>;

/// Batches in a row that are all made from code, or all made directly.
struct Stretch {
    from_code: bool,
    batches: Vec<Batch>,
}

/// The steps of each turn.
pub(super) fn of_turns(turns: &[Turn], preamble: &Preamble, behaviour: &Behaviour) -> Result<Vec<TurnSteps>, ApiError> {
    let (scripted, loaded) = (HashSet::new(), HashSet::new());
    let mut model = StepBuilder { preamble, behaviour, planned: TurnSteps::default(), scripted, loaded };
    turns.iter().map(|turn| model.take(turn)).collect()
}

struct StepBuilder<'a> {
    preamble: &'a Preamble,
    behaviour: &'a Behaviour,
    planned: TurnSteps,
    /// The tools whose output an earlier script has handled.
    scripted: HashSet<String>,
    /// The deferred tools that a search has found.
    loaded: HashSet<String>,
}

fn whole(assumed: f64) -> usize {
    assumed.round() as usize
}

fn result_bytes(batches: &[Batch]) -> usize {
    batches.iter().flatten().map(|call| call.answer.result.len()).sum()
}

/// The name of the assumption that sets a turn's extra scripts. `documented` has an entry for each tool that no
/// earlier script has called.
pub(crate) fn extra_scripts(documented: &[bool], batches: usize, result_bytes: usize) -> &'static str {
    let all_documented = !documented.contains(&false);
    if documented.is_empty() || (batches == 1 && (all_documented || result_bytes <= SMALL_RESULT_BYTES)) {
        "extra_scripts_simple"
    } else if all_documented {
        "extra_scripts_documented"
    } else {
        "extra_scripts"
    }
}

impl StepBuilder<'_> {
    fn take(&mut self, turn: &Turn) -> Result<TurnSteps, ApiError> {
        let stretches = self.stretches(turn)?;
        self.search(turn)?;
        let scripts: Vec<usize> = (0..stretches.len()).filter(|index| stretches[*index].from_code).collect();
        for (index, stretch) in stretches.iter().enumerate() {
            if !stretch.from_code {
                stretch.batches.iter().for_each(|batch| self.call_directly(batch));
                continue;
            }
            // The model can make the next direct calls only if the script prints their arguments.
            let handed_on = stretches.get(index + 1).into_iter().flat_map(|next| next.batches.iter().flatten());
            let mut output: String = handed_on.map(|call| format!("{}\n", call.input)).collect();
            if scripts.last() == Some(&index) {
                output += &turn.stdout;
            }
            if scripts[0] == index {
                self.explore(&stretches);
                self.script(turn.code.clone(), &stretch.batches, output.into());
            } else {
                self.draft("# The solution goes on.".into(), &stretch.batches, output.into());
            }
        }
        if scripts.is_empty() && turn.batches.len() > 1 {
            self.check_again(turn);
        }
        self.planned.steps.push(Step::Answer(turn.stdout.clone()));
        Ok(TurnSteps { solution: turn.code.clone(), ..std::mem::take(&mut self.planned) })
    }

    fn stretches(&self, turn: &Turn) -> Result<Vec<Stretch>, ApiError> {
        let worth_a_script = result_bytes(&turn.batches) as f64 >= self.behaviour.mixed_script_bytes;
        let mut stretches: Vec<Stretch> = Vec::new();
        for batch in &turn.batches {
            let (mut scripted, mut direct) = (Batch::new(), Batch::new());
            for call in batch {
                match self.preamble.callers(&call.name) {
                    None => return reject(format!("the task's solution calls `{}`, which is not in tools", call.name)),
                    Some(Callers::Code) => scripted.push(call.clone()),
                    Some(Callers::Both) if worth_a_script => scripted.push(call.clone()),
                    Some(_) => direct.push(call.clone()),
                }
            }
            for (from_code, calls) in [(true, scripted), (false, direct)] {
                match stretches.last_mut() {
                    _ if calls.is_empty() => {}
                    Some(last) if last.from_code == from_code => last.batches.push(calls),
                    _ => stretches.push(Stretch { from_code, batches: vec![calls] }),
                }
            }
        }
        Ok(stretches)
    }

    /// Searches for the deferred tools that the turn needs. A search also loads those with the most alike names.
    fn search(&mut self, turn: &Turn) -> Result<(), ApiError> {
        let deferred = || self.preamble.tools.iter().filter(|(_, tool)| tool.deferred).map(|(name, _)| name);
        let is_hidden = |name: &&String| {
            self.preamble.tools.get(*name).is_some_and(|tool| tool.deferred) && !self.loaded.contains(*name)
        };
        let needed: IndexSet<&String> =
            turn.batches.iter().flatten().map(|call| &call.name).filter(is_hidden).collect();
        let needed: Vec<String> = needed.into_iter().cloned().collect();
        let Some(first) = needed.first() else { return Ok(()) };
        if self.preamble.search.is_none() {
            return reject(format!("`{first}` has defer_loading, and there is no tool search tool to find it"));
        }
        let again = std::iter::repeat_n(&needed[..1], whole(self.behaviour.extra_searches));
        for sought in needed.chunks(SEARCH_LIMIT).chain(again) {
            let words: HashSet<&str> = sought.iter().flat_map(|name| name.split(['_', '-'])).collect();
            let mut ranked: Vec<&String> = deferred().collect();
            ranked.sort_by_cached_key(|name| {
                Reverse((sought.contains(name), name.split(['_', '-']).filter(|word| words.contains(word)).count()))
            });
            let found: Vec<String> = ranked.into_iter().take(SEARCH_LIMIT).cloned().collect();
            self.loaded.extend(found.iter().cloned());
            self.planned.steps.extend([Step::Search(sought.to_vec()), Step::Found(found)]);
        }
        Ok(())
    }

    /// The scripts that come before the right one: a look at each tool's output, then at what is already held.
    fn explore(&mut self, stretches: &[Stretch]) {
        let batches: Vec<Batch> = stretches.iter().filter(|s| s.from_code).flat_map(|s| s.batches.clone()).collect();
        let new = batches.iter().flatten().filter(|call| self.scripted.insert(call.name.clone()));
        let documented: Vec<bool> = new.map(|call| call.documented).collect();
        let (behaviour, name) = (self.behaviour, extra_scripts(&documented, batches.len(), result_bytes(&batches)));
        self.planned.extra = Some(name);

        // A client really runs these calls, so no write is repeated and no read moves ahead of one.
        let ahead =
            stretches.iter().find(|stretch| stretch.from_code).into_iter().flat_map(|s| s.batches.iter().flatten());
        let mut seen = HashSet::new();
        let mut looks: Vec<_> =
            ahead.take_while(|call| call.repeatable).filter(|call| seen.insert(&call.name)).collect();
        let held = looks.last().copied();
        looks.extend(looks.first().copied());
        for index in 0..whole(behaviour.get(name)) {
            let (length, look) = (whole(behaviour.peek_characters), looks.get(index).copied());
            let shown = look.or(held).map_or("", |call| &call.answer.result);
            let output = shown.chars().take(length).chain(['\n']).collect::<String>();
            let fetch = look.map(|call| format!("result = await {}({})\n", call.name, call.input)).unwrap_or_default();
            let batches: Vec<Batch> = look.into_iter().map(|call| vec![call.clone()]).collect();
            self.draft(format!("{fetch}print(result[:{length}])").into(), &batches, output.into());
        }
    }

    /// Direct mode's needless check: its smallest read, once more.
    fn check_again(&mut self, turn: &Turn) {
        let reads = turn.batches.iter().flatten().filter(|call| call.repeatable);
        if let Some(call) = reads.min_by_key(|call| call.answer.result.len()) {
            self.planned.extra = Some("extra_direct_passes");
            (0..whole(self.behaviour.extra_direct_passes)).for_each(|_| self.call_directly(std::slice::from_ref(call)));
        }
    }

    fn call_directly(&mut self, batch: &[Arc<Call>]) {
        for (index, call) in batch.iter().enumerate() {
            let last = index + 1 == batch.len() || !self.preamble.parallel;
            self.planned.steps.push(Step::Direct { call: call.clone(), last });
        }
    }

    fn draft(&mut self, code: Text, batches: &[Batch], output: Text) {
        self.planned.drafts.insert(self.planned.steps.len());
        self.script(code, batches, output);
    }

    fn script(&mut self, code: Text, batches: &[Batch], output: Text) {
        let share = self.behaviour.sequential_share;
        let groups = batches.iter().flat_map(|batch| {
            let (singly, together) = batch.split_at(whole(batch.len() as f64 * share));
            singly.chunks(1).chain(Some(together).filter(|calls| !calls.is_empty()))
        });
        if self.preamble.is_self_hosted() {
            return self.call_directly(&[self_hosted(&code, groups, output)]);
        }
        self.planned.steps.push(Step::Script(code));
        for group in groups {
            let step = |(index, call): (usize, &Arc<Call>)| Step::FromCode {
                call: call.clone(),
                last: index + 1 == group.len(),
            };
            self.planned.steps.extend(group.iter().enumerate().map(step));
        }
        self.planned.steps.push(Step::Output(output));
    }
}

/// A script as one call of the client's own tool, with the calls that it makes on the way.
fn self_hosted<'a>(code: &str, groups: impl Iterator<Item = &'a [Arc<Call>]>, output: Text) -> Arc<Call> {
    let (mut nested, mut start_us) = (Vec::new(), 0u64);
    for group in groups {
        for call in group {
            nested.push(ToolCall {
                id: format!("call_{}", nested.len() + 1),
                name: call.name.clone(),
                input: call.input.clone(),
                script: None,
                timing: Timing { start_us, first_token_us: None, duration_us: call.duration_us },
                answer: call.answer.clone(),
            });
        }
        start_us = start_us.saturating_add(group.iter().map(|call| call.duration_us).max().unwrap_or(0));
    }
    Arc::new(Call {
        name: SCRIPT_TOOL.to_owned(),
        input: raw(&json!({ "code": code })),
        answer: Answer { nested, ..Answer::ok(output) },
        duration_us: start_us,
        repeatable: false,
        documented: true,
    })
}

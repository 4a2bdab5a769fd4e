//! A plan in tokens, arranged for one request's tools. All that no draw changes is worked out here, once.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::preamble::{Preamble, digest};
use crate::scenario::Callers;
use crate::simulator::plan::{Call, Plan, Turn};

/// How many tools one search returns.
const SEARCH_LIMIT: usize = 5;

/// Calls that are made together, as indexes into [`CountedTurn::calls`].
pub type Batch = Vec<usize>;

#[derive(Debug)]
pub struct CountedPlan {
    pub turns: Vec<CountedTurn>,
    /// How many different tools it calls.
    pub tools: usize,
}

#[derive(Debug)]
pub struct CountedTurn {
    pub prompt: u64,
    pub pause_us: u64,
    /// In the order of [`Turn::calls`].
    pub calls: Vec<CountedCall>,
    pub result_bytes: usize,
    pub script: Option<u64>,
    pub printed: Option<u64>,
    pub answer: u64,
    pub answer_is_only_printed: bool,
    pub searches: Vec<Search>,
    /// Who makes the calls, if the model calls directly where it has the choice, and if it writes a script there.
    pub routes: [Route; 2],
    /// The read with the smallest result.
    pub smallest_read: Option<usize>,
}

#[derive(Debug)]
pub struct CountedCall {
    /// Numbers the tool within the plan.
    pub tool: usize,
    callers: Callers,
    pub call: u64,
    pub result: u64,
    /// The line of a script that makes it.
    pub line: u64,
    pub result_bytes: usize,
    pub duration_us: u64,
    repeatable: bool,
    pub documented: bool,
}

#[derive(Debug)]
pub struct Search {
    pub input: Value,
    pub found: Vec<String>,
    pub call: u64,
    /// The result, and the definitions that it is the first to load.
    pub result: u64,
    /// The result alone, as when the search is repeated.
    pub bare_result: u64,
}

#[derive(Debug, Default)]
pub struct Route {
    pub stretches: Vec<Stretch>,
    /// The batches that scripts make.
    pub scripted: Vec<Batch>,
    /// The first scripted call of each tool.
    pub first_calls: Batch,
    /// The calls with which extra scripts look at the tools' output, each a batch of its own.
    pub looks: Vec<Batch>,
}

/// Batches in a row that are all made from code, or all made directly.
#[derive(Debug)]
pub struct Stretch {
    pub from_code: bool,
    pub batches: Vec<Batch>,
}

/// The line of a script that makes a call and prints its result.
pub fn script_line(call: &Call) -> String {
    format!("print(await {}({}))\n", call.name, call.input)
}

/// What the model says, for an answer that may be empty.
pub fn spoken(answer: &str) -> &str {
    if answer.trim().is_empty() { "Done." } else { answer.trim() }
}

/// The content of a search's result.
pub fn search_result(found: &[String]) -> Value {
    let references: Vec<_> = found.iter().map(|name| json!({ "type": "tool_reference", "tool_name": name })).collect();
    json!({ "type": "tool_search_tool_search_result", "tool_references": references })
}

impl CountedPlan {
    pub fn new(plan: &Plan, preamble: &Preamble) -> Self {
        let mut counting = Counting { preamble, tools: IndexMap::new(), loaded: HashSet::new() };
        let turns = plan.turns.iter().map(|turn| counting.turn(turn)).collect();
        Self { turns, tools: counting.tools.len() }
    }
}

struct Counting<'a> {
    preamble: &'a Preamble,
    tools: IndexMap<&'a str, Callers>,
    /// The deferred tools that a search has found.
    loaded: HashSet<&'a str>,
}

impl<'a> Counting<'a> {
    fn turn(&mut self, turn: &'a Turn) -> CountedTurn {
        let (mut calls, mut batches) = (Vec::new(), Vec::new());
        for batch in turn.batches.iter().filter(|batch| !batch.is_empty()) {
            let parallel = batch.len() > 1 && self.preamble.settings.allows_parallel_calls();
            batches.push(calls.len()..calls.len() + batch.len());
            calls.extend(batch.iter().map(|call| self.call(call, parallel)));
        }
        let counter = &self.preamble.counter;
        let reads = (0..calls.len()).filter(|index| calls[*index].repeatable);
        CountedTurn {
            prompt: counter.text(&turn.prompt),
            pause_us: turn.pause_us,
            result_bytes: calls.iter().map(|call| call.result_bytes).sum(),
            script: turn.script.as_ref().map(|script| counter.text(script)),
            printed: turn.printed.as_ref().map(|printed| counter.text(printed)),
            answer: counter.text(&spoken(&turn.answer).into()),
            answer_is_only_printed: turn.printed.as_ref() == Some(&turn.answer),
            searches: self.searches(turn),
            routes: [false, true].map(|prefers_scripts| route(&calls, &batches, prefers_scripts)),
            smallest_read: reads.min_by_key(|index| calls[*index].result_bytes),
            calls,
        }
    }

    fn call(&mut self, call: &'a Call, parallel: bool) -> CountedCall {
        let (counter, result) = (&self.preamble.counter, &call.answer.result);
        let entry = self.tools.entry(&call.name);
        let tool = entry.index();
        // A model can call a tool that it was never offered, and gets an error for it.
        let callers = *entry.or_insert_with(|| self.preamble.callers(&call.name).unwrap_or(Callers::Direct));
        let line = script_line(call).into();
        CountedCall {
            tool,
            callers,
            line: counter.text(&line),
            call: counter.block(
                line.digest(),
                parallel,
                || json!({ "type": "tool_use", "name": call.name, "input": call.input }),
            ),
            // The same digest as in a request, so that a played trial counts nothing again.
            result: counter.block(
                xxh3_128(result.json().as_bytes()),
                parallel,
                || json!({ "type": "tool_result", "content": result }),
            ),
            result_bytes: result.len(),
            duration_us: call.duration_us,
            repeatable: call.repeatable,
            documented: call.documented,
        }
    }

    /// The searches for the deferred tools that a turn needs. A search also loads those with the most alike names.
    fn searches(&mut self, turn: &'a Turn) -> Vec<Search> {
        let preamble = self.preamble;
        let Some(search_tool) = preamble.search_tool() else { return Vec::new() };
        let is_hidden =
            |name: &&str| preamble.tool(name).is_some_and(|t| t.is_deferred()) && !self.loaded.contains(name);
        let needed: IndexSet<&str> = turn.calls().map(|call| call.name.as_str()).filter(is_hidden).collect();
        let mut searches = Vec::new();
        for sought in Vec::from_iter(needed).chunks(SEARCH_LIMIT) {
            let words: HashSet<&str> = sought.iter().flat_map(|name| name.split(['_', '-'])).collect();
            let deferred = preamble.settings.tools.iter().filter(|tool| tool.is_deferred());
            let mut found: Vec<&str> = deferred.map(|tool| tool.name.as_str()).collect();
            found.sort_by_cached_key(|name| {
                Reverse((sought.contains(name), name.split(['_', '-']).filter(|word| words.contains(word)).count()))
            });
            found.truncate(SEARCH_LIMIT);
            let new = found.iter().filter(|name| self.loaded.insert(name));
            let definitions: u64 = new.filter_map(|name| preamble.definition_tokens(name)).sum();
            let found: Vec<String> = found.into_iter().map(str::to_owned).collect();
            let input = match search_tool.ends_with("regex") {
                true => json!({ "pattern": sought.join("|") }),
                false => json!({ "query": sought.join(" ").replace('_', " ") }),
            };
            let [call, bare_result] = [
                json!({ "type": "server_tool_use", "name": search_tool, "input": input }),
                json!({ "type": "tool_search_tool_result", "content": search_result(&found) }),
            ]
            .map(|block| preamble.counter.block(digest(&block), false, || block.clone()));
            searches.push(Search { input, found, call, result: bare_result + definitions, bare_result });
        }
        searches
    }
}

fn route(calls: &[CountedCall], batches: &[std::ops::Range<usize>], prefers_scripts: bool) -> Route {
    let mut route = Route::default();
    for batch in batches {
        let (scripted, direct): (Batch, Batch) = batch.clone().partition(|index| match calls[*index].callers {
            Callers::Both => prefers_scripts,
            callers => callers == Callers::Code,
        });
        if !scripted.is_empty() {
            route.scripted.push(scripted.clone());
        }
        for (from_code, batch) in [(true, scripted), (false, direct)] {
            match route.stretches.last_mut() {
                _ if batch.is_empty() => {}
                Some(last) if last.from_code == from_code => last.batches.push(batch),
                _ => route.stretches.push(Stretch { from_code, batches: vec![batch] }),
            }
        }
    }
    let mut seen = HashSet::new();
    route.first_calls =
        route.scripted.iter().flatten().copied().filter(|call| seen.insert(calls[*call].tool)).collect();

    // A client really runs these calls, so no write is repeated and no read moves ahead of one.
    let first_script = route.stretches.iter().find(|stretch| stretch.from_code);
    let reads = first_script.iter().flat_map(|stretch| stretch.batches.iter().flatten());
    let reads = reads.take_while(|call| calls[**call].repeatable);
    route.looks = reads.filter(|call| route.first_calls.contains(call)).map(|call| vec![*call]).collect();
    route
}

//! The model of behaviour: which passes the model makes in a turn, under one draw of the assumptions.
//!
//! How many passes a turn takes follows from its shape. Sizes only move token counts, and do so continuously.

use std::slice;

use super::counted::{Batch, CountedPlan, CountedTurn, Route, Search};
use super::preamble::Preamble;
use crate::simulator::assumptions::Draw;

/// One run of the model.
#[derive(Clone, Copy, Debug)]
pub struct Pass<'a> {
    pub action: Action<'a>,
    /// Output that is billed but not written out: thinking, prose, and code that nobody gave.
    pub assumed: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    Search {
        search: &'a Search,
        is_repeat: bool,
    },
    /// Direct calls, perhaps with a search beside them.
    Calls {
        calls: &'a [usize],
        search: Option<&'a Search>,
    },
    Script(Script<'a>),
    Answer,
}

#[derive(Clone, Copy, Debug)]
pub struct Script<'a> {
    pub code: Code<'a>,
    pub batches: &'a [Batch],
    /// The direct calls that follow, whose arguments it has to print.
    pub handed_on: &'a [Batch],
    /// Whether it prints what the plan's script printed.
    pub prints_output: bool,
    /// It also prints this share of the results of these calls.
    pub excerpt: (f64, &'a [Batch]),
}

/// The part of a script that is written out.
#[derive(Clone, Copy, Debug)]
pub enum Code<'a> {
    Solution,
    /// A line for each of these calls.
    Lines(&'a [usize]),
}

/// Which assumption sets the extra scripts of a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difficulty {
    /// One step, or tools that an earlier script has called.
    Simple,
    Documented,
    Undocumented,
}

impl Script<'_> {
    pub fn code_tokens(&self, turn: &CountedTurn) -> u64 {
        match self.code {
            Code::Solution => turn.script.unwrap_or(0),
            Code::Lines(calls) => calls.iter().map(|call| turn.calls[*call].line).sum(),
        }
    }

    pub fn printed_tokens(&self, turn: &CountedTurn) -> u64 {
        let handed_on: u64 = self.handed_on.iter().flatten().map(|call| turn.calls[*call].line).sum();
        let output = if self.prints_output { turn.printed.unwrap_or(0) } else { 0 };
        handed_on + output + (self.excerpt.0 * result_tokens(turn, self.excerpt.1)).round() as u64
    }

    /// Its calls as it awaits them: some one at a time, and the rest of each batch together.
    pub fn groups(&self, draw: &Draw) -> impl Iterator<Item = &[usize]> {
        let share = draw.sequential_share;
        self.batches.iter().flat_map(move |batch| {
            let (singly, together) = batch.split_at((batch.len() as f64 * share).round() as usize);
            singly.chunks(1).chain((!together.is_empty()).then_some(together))
        })
    }
}

fn result_tokens(turn: &CountedTurn, batches: &[Batch]) -> f64 {
    batches.iter().flatten().map(|call| turn.calls[*call].result).sum::<u64>() as f64
}

/// Results up to `small` tokens are printed whole and read. Less and less is printed of larger ones, until at five
/// times that size the script does all the work.
fn share_printed(results: f64, small: f64) -> f64 {
    let size = (results / small.max(1e-9)).max(1.0);
    (1.0 - size.log(5.0)).max(0.0) / size
}

/// Takes a plan's turns in order.
pub struct Behaviour<'a> {
    preamble: &'a Preamble,
    draw: &'a Draw,
    /// For each tool, whether an earlier script has handled its output.
    scripted: Vec<bool>,
    /// The tokens of results that the model has yet to read.
    unread: f64,
    /// The passes of the last turn.
    pub passes: Vec<Pass<'a>>,
    /// How hard the last turn's script was, if it had one.
    pub difficulty: Option<Difficulty>,
}

impl<'a> Behaviour<'a> {
    pub fn new(plan: &CountedPlan, preamble: &'a Preamble, draw: &'a Draw) -> Self {
        Self { preamble, draw, scripted: vec![false; plan.tools], unread: 0.0, passes: Vec::new(), difficulty: None }
    }

    /// Sets `passes` to those of the next turn. The last is the answer.
    pub fn take(&mut self, turn: &'a CountedTurn) {
        self.passes.clear();
        self.difficulty = None;
        self.call_tools(turn, route(turn, self.draw));
        let words = if turn.answer_is_only_printed { self.draw.answer_tokens } else { self.draw.before_answer_tokens };
        self.push(Action::Answer, words);
    }

    fn push(&mut self, action: Action<'a>, words: f64) {
        let sifting = if self.preamble.thinks { self.draw.sifting } else { self.draw.sifting_without_thinking };
        self.passes.push(Pass { action, assumed: words + sifting * std::mem::take(&mut self.unread) });
    }

    fn call_tools(&mut self, turn: &'a CountedTurn, route: &'a Route) {
        let steps: usize = route.stretches.iter().map(|stretch| stretch.batches.len()).sum();
        let mut shared_search = self.search(turn, steps > 1 && !route.stretches[0].from_code);
        let last_script = route.stretches.iter().rposition(|stretch| stretch.from_code);
        for (index, stretch) in route.stretches.iter().enumerate() {
            if stretch.from_code {
                let handed_on = route.stretches.get(index + 1).map_or(&[][..], |next| &next.batches);
                self.script(turn, route, &stretch.batches, handed_on, last_script == Some(index));
                continue;
            }
            let parallel = self.preamble.settings.allows_parallel_calls();
            let most = if parallel { self.draw.calls_per_pass.max(1.0) as usize } else { 1 };
            for calls in stretch.batches.iter().flat_map(|batch| batch.chunks(most)) {
                self.call_directly(turn, calls, shared_search.take());
            }
        }
        if let Some(read) = turn.smallest_read.as_ref().filter(|_| last_script.is_none() && steps > 1) {
            for _ in 0..self.draw.extra_direct_passes as usize {
                self.call_directly(turn, slice::from_ref(read), None);
            }
        }
    }

    /// Makes the searches that take a pass of their own, and gives the one that shares the first call's. With a
    /// single step there is nothing to do until the search is back.
    fn search(&mut self, turn: &'a CountedTurn, can_share: bool) -> Option<&'a Search> {
        let (last, others) = turn.searches.split_last()?;
        let repeats = self.draw.extra_searches as usize;
        let shares = can_share && repeats == 0 && self.draw.search_shares_pass >= 1.0;
        for search in if shares { others } else { &turn.searches[..] } {
            self.push(Action::Search { search, is_repeat: false }, self.draw.remark_tokens);
        }
        for _ in 0..repeats {
            self.push(Action::Search { search: last, is_repeat: true }, self.draw.remark_tokens);
        }
        shares.then_some(last)
    }

    fn call_directly(&mut self, turn: &CountedTurn, calls: &'a [usize], search: Option<&'a Search>) {
        self.push(Action::Calls { calls, search }, self.draw.remark_tokens);
        self.unread = calls.iter().map(|call| turn.calls[*call].result).sum::<u64>() as f64;
    }

    fn script(
        &mut self,
        turn: &CountedTurn,
        route: &'a Route,
        batches: &'a [Batch],
        handed_on: &'a [Batch],
        is_last: bool,
    ) {
        let draw = self.draw;
        let results = result_tokens(turn, &route.scripted).max(1.0);
        let small = share_printed(results, draw.small_result_tokens);
        // Several steps take logic, checks and notes on the way, however small the results are.
        let (unworked, padding) = if route.scripted.len() == 1 { (small, 1.0) } else { (0.0, draw.script_length) };

        let mut script = Script {
            code: Code::Lines(&route.first_calls),
            batches,
            handed_on,
            prints_output: is_last,
            excerpt: (0.0, &[]),
        };
        let bare = script.code_tokens(turn) as f64;
        let worked = turn.script.map_or(bare + draw.script_logic_tokens, |tokens| tokens as f64 * padding);
        let mut length = unworked * bare.min(worked) + (1.0 - unworked) * worked;
        if self.difficulty.is_some() {
            // An earlier script of this turn has done most of the work.
            (script.code, length) = (Code::Lines(&batches[0][..1]), draw.extra_script_length * length);
        } else {
            self.explore(turn, route, draw.extra_script_length * length);
            if turn.script.is_some_and(|tokens| tokens as f64 <= length) {
                script.code = Code::Solution;
            }
        }
        if is_last {
            let share = match turn.printed {
                Some(printed) => (unworked - printed as f64 / results).max(0.0),
                None => small.max(draw.printed_share).max(turn.answer as f64 / results).min(1.0),
            };
            script.excerpt = (share, &route.scripted);
        }
        self.push_script(turn, script, length);
        self.unread = script.printed_tokens(turn).saturating_sub(turn.answer) as f64;
    }

    fn push_script(&mut self, turn: &CountedTurn, script: Script<'a>, length: f64) {
        let unwritten = (length - script.code_tokens(turn) as f64).max(0.0);
        self.push(Action::Script(script), self.draw.remark_tokens + unwritten);
    }

    /// The scripts that come before the right one: a look at each tool's output, then at what is already held.
    fn explore(&mut self, turn: &CountedTurn, route: &'a Route, length: f64) {
        let mut difficulty = Difficulty::Simple;
        for call in route.first_calls.iter().map(|call| &turn.calls[*call]) {
            let is_new = !std::mem::replace(&mut self.scripted[call.tool], true);
            if is_new && route.scripted.len() > 1 && difficulty != Difficulty::Undocumented {
                difficulty = if call.documented { Difficulty::Documented } else { Difficulty::Undocumented };
            }
        }
        self.difficulty = Some(difficulty);
        let extra = match difficulty {
            Difficulty::Simple => self.draw.extra_scripts_simple,
            Difficulty::Documented => self.draw.extra_scripts_documented,
            Difficulty::Undocumented => self.draw.extra_scripts,
        };
        let mut looks = route.looks.iter().chain(route.looks.first());
        for _ in 0..extra as usize {
            let look = looks.next();
            let shown = look.or(route.looks.last()).map_or(&[][..], slice::from_ref);
            let bytes: usize = shown.iter().flatten().map(|call| turn.calls[*call].result_bytes).sum();
            let script = Script {
                code: Code::Lines(look.map_or(&[], Vec::as_slice)),
                batches: look.map_or(&[], slice::from_ref),
                handed_on: &[],
                prints_output: false,
                excerpt: ((self.draw.peek_characters / bytes.max(1) as f64).min(1.0), shown),
            };
            self.push_script(turn, script, length);
        }
    }
}

/// Who makes a turn's calls. A model that has the choice writes a script once the results are large enough.
pub fn route<'a>(turn: &'a CountedTurn, draw: &Draw) -> &'a Route {
    &turn.routes[usize::from(turn.result_bytes as f64 >= draw.mixed_script_bytes)]
}

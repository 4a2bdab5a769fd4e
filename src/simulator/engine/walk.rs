//! Follows the model's passes through a conversation, and gives each request's usage and time.

use super::behaviour::{Action, Behaviour, Pass, Script};
use super::context::{Context, Kind, Role};
use super::counted::{CountedPlan, CountedTurn};
use super::pass::{PassRules, Work};
use super::preamble::Preamble;
use crate::api::limits::SCRIPT_WAITS;
use crate::cost::cache::{Life, PromptCache};
use crate::cost::meter::{Calls, Tokens};
use crate::record::Timing;
use crate::simulator::assumptions::Draw;

/// Where a conversation's cache markers are, besides those on its tools and system prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Markers {
    /// One at the end of the prefix.
    pub prefix: Option<Life>,
    /// One that moves to the end of each request.
    pub history: Option<Life>,
}

/// One request of the walk.
#[derive(Clone, Copy, Debug, Default)]
pub struct WalkedRequest {
    pub turn: usize,
    pub work: Work,
    pub tokens: Tokens,
    pub first_pass: Tokens,
    pub calls: Calls,
    pub in_container: bool,
    pub timing: Timing,
    pub tool_us: u64,
    /// It overflows the context or `max_tokens`, or keeps a script waiting too long.
    pub fails: bool,
}

struct Walk<'a> {
    preamble: &'a Preamble,
    draw: &'a Draw,
    rules: PassRules<'a>,
    context: Context,
    cache: PromptCache,
    prefix_breakpoints: usize,
    history_life: Option<Life>,
    now_us: u64,
    has_container: bool,
    request: WalkedRequest,
    on_request: &'a mut dyn FnMut(&WalkedRequest),
}

/// Gives every request to `on_request`, in order. Under `warm`, other tasks keep the marked prefix cached.
pub fn walk(
    plan: &CountedPlan,
    preamble: &Preamble,
    draw: &Draw,
    (markers, warm): (Markers, bool),
    on_request: &mut dyn FnMut(&WalkedRequest),
) {
    let mut context = preamble.prefix.with_room(plan.turns.iter().map(|turn| 8 + 2 * turn.calls.len()).sum());
    if context.breakpoints.is_empty() {
        context.mark_end(markers.prefix);
    }
    let mut walk = Walk {
        rules: PassRules::new(plan, preamble, draw),
        prefix_breakpoints: context.breakpoints.len(),
        cache: context.cache(warm, preamble.model.cache_minimum()),
        history_life: markers.history,
        now_us: 0,
        has_container: false,
        request: WalkedRequest::default(),
        preamble,
        draw,
        context,
        on_request,
    };
    let mut behaviour = Behaviour::new(plan, preamble, draw);
    for (index, turn) in plan.turns.iter().enumerate() {
        walk.request.turn = index;
        walk.now_us = walk.now_us.saturating_add(turn.pause_us);
        walk.context.say(Role::User, Kind::Other, 0, turn.prompt);
        walk.context.mark_end(walk.history_life);
        behaviour.take(turn);
        for pass in &behaviour.passes {
            walk.follow(turn, pass);
        }
    }
}

fn slowest(turn: &CountedTurn, calls: &[usize]) -> u64 {
    calls.iter().map(|call| turn.calls[*call].duration_us).max().unwrap_or(0)
}

impl Walk<'_> {
    fn follow(&mut self, turn: &CountedTurn, pass: &Pass) {
        match pass.action {
            Action::Search { search, is_repeat } => {
                self.pass(search.call, pass.assumed);
                self.request.calls.server += 1;
                self.server_result(if is_repeat { search.bare_result } else { search.result });
            }
            Action::Calls { calls, search } => {
                let written: u64 = calls.iter().map(|call| turn.calls[*call].call).sum();
                self.pass(written + search.map_or(0, |search| search.call), pass.assumed);
                self.request.calls.direct += calls.len() as u32;
                self.request.calls.server += u32::from(search.is_some());
                self.end_request(slowest(turn, calls));
                self.client_results(calls.iter().map(|call| turn.calls[*call].result));
                if let Some(search) = search {
                    self.server_result(search.result);
                }
            }
            Action::Script(script) => {
                self.pass(self.preamble.script_framing[0] + script.code_tokens(turn), pass.assumed);
                self.request.calls.scripts += 1;
                self.run(turn, &script);
            }
            Action::Answer => {
                self.pass(turn.answer, pass.assumed);
                self.end_request(0);
            }
        }
    }

    fn run(&mut self, turn: &CountedTurn, script: &Script) {
        let output = self.preamble.script_framing[1] + script.printed_tokens(turn);
        if self.preamble.is_self_hosted {
            self.request.calls.from_code += script.batches.iter().map(Vec::len).sum::<usize>() as u32;
            self.end_request(script.groups(self.draw).map(|calls| slowest(turn, calls)).fold(0, u64::saturating_add));
            return self.client_results([output]);
        }
        let in_container = self.preamble.model.has_containers();
        self.request.in_container = in_container;
        self.request.work.starts_container |= in_container && !std::mem::replace(&mut self.has_container, true);
        for calls in script.groups(self.draw) {
            let waited_us = slowest(turn, calls);
            self.request.calls.from_code += calls.len() as u32;
            self.request.fails |= u128::from(waited_us) > SCRIPT_WAITS.as_micros();
            self.end_request(waited_us);
            (self.request.work.resumes_script, self.request.in_container) = (true, in_container);
            self.context.mark_end(self.history_life);
        }
        self.server_result(output);
    }

    fn pass(&mut self, written: u64, assumed: f64) {
        let billed = self.rules.bill(&self.context, &mut self.cache, self.now_us, written, assumed);
        let request = &mut self.request;
        if request.work.passes == 0 {
            request.first_pass = billed.tokens;
        }
        request.work.passes += 1;
        request.tokens += billed.tokens;
        request.fails |= billed.is_cut_off || billed.overflow.is_some();
        self.context.say(Role::Assistant, Kind::Other, 0, written + billed.assumed);
    }

    fn server_result(&mut self, tokens: u64) {
        self.context.say(Role::Assistant, Kind::Other, 0, tokens);
        self.context.mark_server_result();
    }

    fn client_results(&mut self, results: impl IntoIterator<Item = u64>) {
        for tokens in results {
            self.context.say(Role::User, Kind::Result, 0, tokens);
        }
        self.context.mark_end(self.history_life);
    }

    /// Ends the response, after which the client takes `tool_us` to answer its calls.
    fn end_request(&mut self, tool_us: u64) {
        let request = &mut self.request;
        request.work.output = request.tokens.output;
        (request.timing, request.tool_us) = (self.rules.timing(self.now_us, request.work), tool_us);
        self.now_us = request.timing.end_us().saturating_add(tool_us);
        (self.on_request)(request);
        *request = WalkedRequest { turn: request.turn, ..WalkedRequest::default() };
        self.context.breakpoints.truncate(self.prefix_breakpoints);
    }
}

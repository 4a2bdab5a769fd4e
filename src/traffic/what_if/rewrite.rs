//! A direct conversation's requests, as they would be with scripts. All sizes are in tokens.

use crate::cost::meter::{RequestUse, Tokens};
use crate::traffic::conversations::LoggedRequest;

/// The assumptions at one end of their ranges.
pub(super) struct Behaviour {
    /// 0 for low, 1 for typical and 2 for high.
    pub end: usize,
    pub printed_share: f64,
    pub script_logic: f64,
    pub remark: f64,
    pub extra_script_length: f64,
    pub peek_characters: f64,
    pub sifting: f64,
}

/// What one turn called.
pub(super) struct Work {
    pub calls: u64,
    pub results: f64,
    pub tokens_per_character: f64,
    pub answer: f64,
    /// The calls in the turn's first response.
    pub opening_calls: f64,
    /// The calls in a script, at their shortest and longest.
    pub script_calls: [f64; 2],
    pub extra_scripts: [f64; 3],
    /// What an empty script and its empty output take.
    pub script_framing: [f64; 2],
}

pub(super) struct Rewrite {
    behaviour: Behaviour,
    /// The part of every prompt that is new and that other conversations keep in the cache.
    warm: u64,
    /// How much longer the rest of the prompt is than the recorded one, at the point reached.
    shift: f64,
    pub requests: Vec<RequestUse>,
}

fn tokens_of(request: &LoggedRequest) -> Tokens {
    request.used.charges[0].tokens
}

impl Rewrite {
    /// The `overhead` makes any prefix long enough to cache, even if the recorded one was too short.
    pub fn new(behaviour: Behaviour, overhead: f64, is_warm: bool) -> Self {
        let warm = if is_warm { overhead as u64 } else { 0 };
        Self { behaviour, warm, shift: overhead - warm as f64, requests: Vec::new() }
    }

    /// Adds a turn, whose requests have one pass each.
    pub fn turn(&mut self, requests: &[LoggedRequest], work: Option<&Work>) {
        let (Some(work), [first, .., last]) = (work, requests) else {
            let unchanged = |request| self.push(request, shifted(tokens_of(request), self.shift), false);
            return requests.iter().for_each(unchanged);
        };
        let (recorded_first, recorded_last) = (tokens_of(first), tokens_of(last));
        // Whether the recording cached its growing history, or only a fixed prefix.
        let uncached = recorded_last.input;
        let caches_history = uncached < recorded_last.prompt().saturating_sub(recorded_first.prompt()) / 2;
        let grown = |before: Tokens, growth: u64| match (caches_history, recorded_last.cache_write_1h > 0) {
            (true, false) => Tokens { cache_read: before.prompt(), cache_write_5m: growth, ..Tokens::default() },
            (true, true) => Tokens { cache_read: before.prompt(), cache_write_1h: growth, ..Tokens::default() },
            (false, _) => {
                let cache_read = before.prompt().saturating_sub(before.input);
                Tokens { input: before.input.saturating_add(growth), cache_read, ..Tokens::default() }
            }
        };
        let (scripts, answer) = self.passes(work, recorded_first.output as f64, recorded_last.output as f64);
        let mut tokens = shifted(recorded_first, self.shift);
        for (written, printed) in scripts {
            self.push(first, Tokens { output: written as u64, ..tokens }, true);
            tokens = grown(tokens, (written + printed) as u64);
        }
        self.push(last, Tokens { output: answer as u64, ..tokens }, true);
        self.shift = tokens.prompt() as f64 - recorded_last.prompt() as f64;
    }

    /// What each script's pass writes and gets back, and what the last pass writes.
    fn passes(&self, work: &Work, first_output: f64, last_output: f64) -> (Vec<(f64, f64)>, f64) {
        let (assumed, [script_framing, output_framing]) = (&self.behaviour, work.script_framing);
        let [shortest, longest] = work.script_calls;
        let script = assumed.script_logic + shortest + (longest - shortest) * assumed.end as f64 / 2.0;
        let peek = (assumed.peek_characters * work.tokens_per_character).min(work.results);
        let printed = (assumed.printed_share * work.results).max(work.answer).min(work.results);
        let extra =
            std::iter::repeat_n((assumed.extra_script_length * script, peek), work.extra_scripts[assumed.end] as usize);
        let framed = |(code, stdout)| (assumed.remark + script_framing + code, output_framing + stdout);
        let mut scripts: Vec<(f64, f64)> = extra.chain([(script, printed)]).map(framed).collect();
        // What the model thought and said before its first calls, it would before a script too.
        scripts[0].0 += (first_output - work.opening_calls - assumed.remark).max(0.0);
        let unsifted = last_output - assumed.sifting * (work.results - printed);
        (scripts, unsifted.max(work.answer.min(last_output)))
    }

    fn push(&mut self, like: &LoggedRequest, tokens: Tokens, in_container: bool) {
        let mut used = RequestUse { container: in_container.then(String::new), timing: None, ..like.used.clone() };
        used.charges[0].tokens = Tokens { cache_read: tokens.cache_read.saturating_add(self.warm), ..tokens };
        self.requests.push(used);
    }
}

/// The same request with a longer or shorter prompt. Hidden text leads it, and so is cached if anything is;
/// what is dropped is history, and so is the last to be cached.
fn shifted(mut tokens: Tokens, shift: f64) -> Tokens {
    let mut rest = shift as i64;
    let mut classes =
        [&mut tokens.cache_read, &mut tokens.cache_write_1h, &mut tokens.cache_write_5m, &mut tokens.input];
    // Uncached input that is too small to hold what is dropped is the new prompt, and stays.
    if rest < 0 && *classes[3] > rest.unsigned_abs() {
        classes.reverse();
    }
    for class in classes.into_iter().filter(|class| **class > 0) {
        let changed = class.saturating_add_signed(rest);
        rest = if changed == 0 { rest.saturating_add_unsigned(*class) } else { 0 };
        *class = changed;
    }
    tokens
}

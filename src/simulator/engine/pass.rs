//! What one pass is billed and how long a response takes, for an estimate and for the served simulator alike.

use super::behaviour::route;
use super::context::Context;
use super::counted::CountedPlan;
use super::preamble::{OPENING_TOKENS, Preamble};
use crate::cost::cache::PromptCache;
use crate::cost::meter::Tokens;
use crate::record::Timing;
use crate::simulator::assumptions::Draw;
use crate::simulator::plan::micros;

/// The rules of one conversation under one draw.
#[derive(Clone, Copy, Debug)]
pub struct PassRules<'a> {
    preamble: &'a Preamble,
    draw: &'a Draw,
    /// Billed tokens over counted ones, with the allowance for the model of behaviour being wrong.
    scale: f64,
}

pub struct BilledPass {
    pub tokens: Tokens,
    /// As much of the assumed output as `max_tokens` leaves room for.
    pub assumed: u64,
    pub is_cut_off: bool,
    /// The size of the prompt and of the context window, if the first is the larger.
    pub overflow: Option<(u64, u64)>,
}

/// What a response's time depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub passes: u32,
    pub output: u64,
    pub resumes_script: bool,
    pub starts_container: bool,
}

/// A count times a factor, rounded.
pub fn times(count: u64, factor: f64) -> u64 {
    (count as f64 * factor + 0.5) as u64
}

pub fn scaled(tokens: Tokens, factor: f64) -> Tokens {
    Tokens {
        input: times(tokens.input, factor),
        cache_write_5m: times(tokens.cache_write_5m, factor),
        cache_write_1h: times(tokens.cache_write_1h, factor),
        cache_read: times(tokens.cache_read, factor),
        output: times(tokens.output, factor),
    }
}

impl<'a> PassRules<'a> {
    pub fn new(plan: &CountedPlan, preamble: &'a Preamble, draw: &'a Draw) -> Self {
        let has_scripts = plan.turns.iter().any(|turn| !route(turn, draw).scripted.is_empty());
        let error = if has_scripts { draw.script_error } else { draw.direct_error };
        let error = preamble.model.error_allowance.map_or(error, |allowance| error.powf(allowance));
        Self { preamble, draw, scale: draw.token_scale * error }
    }

    /// Bills a pass that reads the context, and writes `written` tokens of blocks after `assumed` ones of thinking
    /// or prose. Only the blocks can overrun `max_tokens`: an assumption alone must not fail a trial.
    pub fn bill(
        &self,
        context: &Context,
        cache: &mut PromptCache,
        now_us: u64,
        written: u64,
        assumed: f64,
    ) -> BilledPass {
        let Preamble { model, settings, clearing, .. } = self.preamble;
        let cleared = clearing.as_ref().map_or(0, |rule| context.cleared(rule));
        let (position, prompt) =
            (|index| context.position(index, cleared), context.tokens() - context.freed_by(cleared));
        let mut read = cache.pass(position, prompt, &context.breakpoints, model.cache_minimum(), now_us);
        read.input += OPENING_TOKENS;

        let max_tokens = settings.max_tokens.unwrap_or(u64::MAX);
        let is_cut_off = written > max_tokens;
        let assumed = if is_cut_off { max_tokens } else { (assumed.round() as u64).min(max_tokens - written) };
        let output = if is_cut_off { max_tokens } else { times(written + assumed, self.scale).min(max_tokens) };
        BilledPass {
            tokens: Tokens { output, ..scaled(read, self.scale) },
            assumed,
            is_cut_off,
            overflow: model.context_window.map(|window| (read.prompt(), window)).filter(|(size, window)| size > window),
        }
    }

    pub fn timing(&self, start_us: u64, work: Work) -> Timing {
        let draw = self.draw;
        let in_book = self.preamble.model.output_token_ms.filter(|_| !draw.speed_is_known);
        let when = |happened: bool, seconds: f64| if happened { seconds } else { 0.0 };
        let resume = when(work.resumes_script, draw.resume_seconds);
        let seconds = resume
            + when(work.starts_container, draw.container_start_seconds)
            + f64::from(work.passes) * draw.pass_seconds
            + work.output as f64 * in_book.unwrap_or(draw.output_token_ms) / 1000.0;
        let first_token = resume + when(work.passes > 0, draw.pass_seconds);
        let [first_token_us, duration_us] = [first_token, seconds].map(|seconds| micros(seconds * draw.time_error));
        Timing { start_us, first_token_us: Some(first_token_us), duration_us }
    }
}

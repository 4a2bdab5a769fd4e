//! One recorded conversation, as the base of its estimates in other arms.

use std::sync::Arc;

use serde_json::json;

use crate::api::{ApiError, Settings};
use crate::cost::meter::{self, RequestUse};
use crate::experiment::prepared::Prepared;
use crate::record::Trial;
use crate::scenario::SCRIPT_TOOL;
use crate::simulator::{Anchor, Draw, Engine, Estimate, Plan, Preamble};

pub struct Recording {
    pub source: Source,
    /// What it was sent with.
    pub sent: Arc<Preamble>,
    pub requests: Vec<RequestUse>,
    pub anchor: Anchor,
}

/// Where a conversation's settings in another arm come from.
#[derive(PartialEq)]
pub enum Source {
    /// They are the arm's own.
    Scenario,
    /// The arm is applied to what the program wrote.
    Program,
    /// It has none of the program's main tools and an arm has rewritten it, so it stays as it was.
    Unknown,
}

impl Recording {
    /// `conversation` is one of the trial's, and `plan` is what it did.
    pub fn new(
        prepared: &Prepared,
        engine: &Engine,
        trial: &Trial,
        conversation: &Trial,
        plan: &Plan,
    ) -> Result<Self, ApiError> {
        let (mut requests, mut settings) = (meter::trial(conversation), Settings::clone(&conversation.settings));
        let baseline = prepared.arm_settings().next().expect("a scenario has an arm");
        let has_main_tool = settings.tools.iter().any(|tool| baseline.tools.iter().any(|main| main.name == tool.name));
        let source = match &trial.program {
            Some(program) if is_as_the_program_wrote_it(trial) => {
                // A top-level marker caches what the program's markers on its messages do.
                let used_cache =
                    requests.iter().flat_map(|used| &used.charges).any(|c| c.tokens.prompt() > c.tokens.input);
                if program.opening.marks_messages && used_cache {
                    settings.cache_control.get_or_insert(json!({ "type": "ephemeral" }));
                }
                Source::Program
            }
            Some(_) if !has_main_tool => Source::Unknown,
            _ => {
                settings = Settings::clone(baseline);
                Source::Scenario
            }
        };
        let sent = engine.preamble(&settings)?;
        let estimate = Estimate::new(sent.clone(), plan);
        if source == Source::Program && settings.marks_prefix() {
            read_prefix_from_cache(&mut requests, &estimate.requests(&Draw::usual(), true));
        }
        Ok(Self { source, sent, anchor: Anchor::new(estimate, &requests), requests })
    }
}

/// Whether a trial ran on the program's own model, with no script, search or clearing that an arm added.
pub fn is_as_the_program_wrote_it(trial: &Trial) -> bool {
    let Some(own) = trial.program.as_ref().map(|program| &program.opening.settings) else { return false };
    let sent = &trial.settings;
    let mut arms_tools =
        sent.tools.iter().filter(|tool| tool.name == SCRIPT_TOOL || tool.name.starts_with("tool_search"));
    sent.model == own.model
        && sent.code_tool().is_none()
        && sent.other.get("context_management") == own.other.get("context_management")
        && arms_tools.all(|tool| own.tools.iter().any(|its| its.name == tool.name))
}

/// A lone trial has to write the prefix that its program marks. Costs are compared with that prefix cached, and the
/// forecast adds the cold starts.
fn read_prefix_from_cache(recorded: &mut [RequestUse], warm: &[RequestUse]) {
    let prefix = warm.first().and_then(|request| request.charges.first()).map_or(0, |charge| charge.tokens.cache_read);
    let first = recorded.first_mut().and_then(|request| request.charges.first_mut());
    let Some(tokens) = first.map(|charge| &mut charge.tokens).filter(|tokens| tokens.cache_read == 0) else { return };
    for written in [&mut tokens.cache_write_1h, &mut tokens.cache_write_5m] {
        let moved = (prefix - tokens.cache_read).min(*written);
        *written -= moved;
        tokens.cache_read += moved;
    }
}

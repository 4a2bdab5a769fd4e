//! What changes do to the cost of a recorded trial: its recorded usage, plus the simulated difference.

use std::collections::BTreeSet;

use crate::api::{OfferedTool, Settings, SharedSettings};
use crate::cost::meter::{self, RequestUse};
use crate::record::Trial;
use crate::record::changes::{self, Cause, breaks};
use crate::simulator::{Anchor, Draw, Engine, Plan, scale_to};

/// A recorded trial on its way to today's, one change at a time.
pub struct Repricing<'t> {
    engine: &'t Engine,
    conversations: Vec<Conversation>,
    /// The requests that only today's program makes, which count once [`Cause::Requests`] is applied.
    new_requests: Vec<RequestUse>,
    has_todays_requests: bool,
}

struct Conversation {
    requests: Vec<RequestUse>,
    recorded: SharedSettings,
    anchor: Anchor,
    settings: Settings,
    plan: Plan,
    /// `None` if today's program no longer has it.
    today: Option<(SharedSettings, Plan, BTreeSet<Cause>)>,
}

pub struct Repriced {
    /// The recorded requests, with their tokens scaled to the estimated cost.
    pub requests: Vec<RequestUse>,
    /// Whether it still fits the context window and `max_tokens`.
    pub fits: bool,
}

impl<'t> Repricing<'t> {
    /// `None` if the simulator cannot read the recorded settings.
    pub fn new(engine: &'t Engine, recorded: &Trial, today: &Trial) -> Option<Self> {
        let (mut conversations, mut today) = (Vec::new(), changes::conversations(today));
        for (number, then) in changes::conversations(recorded) {
            let (requests, plan) = (meter::trial(&then), Plan::from_trial(&then));
            let now = today.remove(&number);
            conversations.push(Conversation {
                anchor: Anchor::new(engine.estimate(&then.settings, &plan).ok()?, &requests),
                settings: Settings::clone(&then.settings),
                recorded: then.settings.clone(),
                today: now
                    .map(|now| (now.settings.clone(), Plan::from_trial(&now), changes::of_conversation(&then, &now))),
                requests,
                plan,
            });
        }
        let new_requests = today.values().flat_map(|new| meter::trial(new)).collect();
        Some(Self { engine, conversations, new_requests, has_todays_requests: false })
    }

    pub fn apply(&mut self, cause: &Cause) {
        self.has_todays_requests |= *cause == Cause::Requests;
        for conversation in &mut self.conversations {
            conversation.apply(cause);
        }
    }

    /// The trial with the changes so far.
    pub fn estimate(&self) -> Option<Repriced> {
        let mut all = Repriced { requests: Vec::new(), fits: true };
        for conversation in self.conversations.iter().filter(|one| one.today.is_some() || !self.has_todays_requests) {
            let Repriced { requests, fits } = conversation.estimate(self.engine)?;
            all.requests.extend(requests);
            all.fits &= fits;
        }
        if self.has_todays_requests {
            all.requests.extend(self.new_requests.iter().cloned());
        }
        Some(all)
    }
}

impl Conversation {
    fn apply(&mut self, cause: &Cause) {
        let Some((settings, plan, _)) = self.today.as_ref().filter(|(.., causes)| causes.contains(cause)) else {
            return;
        };
        cause.apply(&mut self.settings, settings);
        for (turn, today) in self.plan.turns.iter_mut().zip(&plan.turns) {
            if *cause == Cause::Prompts {
                turn.prompt = today.prompt.clone();
            }
            let Cause::Results(name) = cause else { continue };
            for (call, now) in turn.batches.iter_mut().flatten().zip(today.calls()) {
                if call.name == *name && now.name == *name && !breaks(&call.answer, &now.answer) {
                    call.answer = now.answer.clone();
                }
            }
        }
    }

    /// A tool that is gone leaves its name behind, so that the recorded calls are still made as they were.
    fn with_called_tools(&self) -> Settings {
        let mut settings = self.settings.clone();
        for tool in &self.recorded.tools {
            let is_gone = self.settings.tools.iter().all(|today| today.name != tool.name);
            if is_gone && self.plan.calls().any(|call| call.name == tool.name) {
                settings.tools.push(OfferedTool { other: Default::default(), cache_control: None, ..tool.clone() });
            }
        }
        settings
    }

    fn estimate(&self, engine: &Engine) -> Option<Repriced> {
        let (changed, draw) = (engine.estimate(&self.with_called_tools(), &self.plan).ok()?, Draw::usual());
        let totals = self.anchor.totals(&changed, &draw);
        // With or without a container, a trial has other requests and fees.
        let has_same_mode = self.settings.code_tool().is_some() == self.recorded.code_tool().is_some();
        if !has_same_mode {
            return Some(Repriced { requests: self.anchor.requests(&changed, &draw), fits: totals.fits });
        }
        let mut requests = self.requests.clone();
        if self.settings.model != self.recorded.model {
            for charge in requests.iter_mut().flat_map(|request| &mut request.charges) {
                charge.model.clone_from(&self.settings.model);
            }
        }
        scale_to(engine.book(), &mut requests, totals.token_usd(self.anchor.warm_share()));
        Some(Repriced { requests, fits: totals.fits })
    }
}

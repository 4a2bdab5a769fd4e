//! Estimates conversations a few at a time, on every core, and keeps only their sums and a row of each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rust_decimal::Decimal;

use super::bills::{self, Row, Use, Workload};
use super::models::model_for_scripts;
use crate::api::{ApiError, Settings};
use crate::cost::catalog::PriceBook;
use crate::cost::{billing, tokens};
use crate::results::{LeftOut, Tally, WhatIf, WhatIfRow};
use crate::runner::arm;
use crate::simulator::{Anchor, Assumptions, Draw, Engine, Estimate, Preamble};
use crate::traffic::conversations::Conversation;
use crate::util::decimal::float;

const MOST_WAITING: usize = 32;
const MOST_VARIANTS: usize = 256;

pub struct Estimator {
    engine: Engine,
    /// The typical assumptions, and then the draws that every conversation shares.
    draws: Vec<Draw>,
    /// By the digest of the settings, and the model.
    variants: HashMap<(u64, String), Arc<Variant>>,
    waiting: Vec<(Conversation, Arc<Variant>)>,
    workloads: IndexMap<u64, Workload>,
    rows: Vec<Row>,
    /// How many conversations each reason left out, and what they cost.
    left_out: BTreeMap<String, (u64, Option<Decimal>)>,
}

/// What the conversations of a workload share if all their settings are equal.
struct Variant {
    workload: u64,
    settings: Settings,
    model_for_scripts: String,
    /// As recorded, and with scripts.
    preambles: Result<[Arc<Preamble>; 2], ApiError>,
}

impl Variant {
    fn of(conversation: &Conversation, engine: &Engine) -> Self {
        let settings = conversation.request_settings();
        let mut scripted = settings.clone();
        if !settings.tools.is_empty() {
            scripted.model = model_for_scripts(engine.book(), &settings.model, crate::record::today()).to_owned();
        }
        arm::call_from_code(&mut scripted);
        let preambles = engine.preamble(&settings).and_then(|recorded| Ok([recorded, engine.preamble(&scripted)?]));
        Self { workload: conversation.workload(), settings, model_for_scripts: scripted.model, preambles }
    }
}

/// One conversation's estimate.
struct Change {
    listed: WhatIfRow,
    /// What scripts would add under each draw.
    uses: Vec<Use>,
    /// Its recorded tokens over the counted ones.
    token_scale: f64,
}

impl Estimator {
    pub fn new(book: &PriceBook) -> Self {
        let assumed = Assumptions::default();
        let draws = [assumed.typical()].into_iter().chain(assumed.draws()).collect();
        let (variants, waiting, workloads, rows, left_out) = Default::default();
        Self { engine: Engine::new(Arc::new(book.clone())), draws, variants, waiting, workloads, rows, left_out }
    }

    pub fn add(&mut self, conversation: Conversation) {
        if self.variants.len() == MOST_VARIANTS {
            self.variants.clear();
        }
        let variant = self.variants.entry((conversation.settings_digest, conversation.model.clone()));
        let variant = variant.or_insert_with(|| Arc::new(Variant::of(&conversation, &self.engine))).clone();
        self.waiting.push((conversation, variant));
        if self.waiting.len() == MOST_WAITING {
            self.estimate_waiting();
        }
    }

    fn estimate_waiting(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        let changes: Vec<_> =
            waiting.par_iter().map(|(conversation, variant)| self.estimate(conversation, variant)).collect();
        for ((conversation, variant), change) in waiting.iter().zip(changes) {
            match change {
                Ok(change) => self.keep(variant, change),
                Err(reason) => {
                    let (count, usd) = self.left_out.entry(reason).or_insert((0, Some(Decimal::ZERO)));
                    (*count, *usd) = (*count + 1, billing::sum([*usd, conversation.cost_usd(self.engine.book())]));
                }
            }
        }
    }

    /// An error is why it cannot be estimated, as it follows "because they".
    fn estimate(&self, conversation: &Conversation, variant: &Variant) -> Result<Change, String> {
        let (book, recorded, settings) = (self.engine.book(), conversation.usage(), &variant.settings);
        let recorded_usd = billing::price(book, &recorded).cost_usd.ok_or("use an unpriced model")?;
        let is_defined = |name: &str| settings.tools.iter().any(|tool| tool.name == name);
        if recorded.iter().any(|used| used.calls.scripts + used.calls.from_code > 0) {
            return Err("already run scripts".to_owned());
        } else if let Some(what) = &conversation.unsupported {
            return Err(format!("have {what}"));
        } else if conversation.calls().any(|call| call.finds_tools) || recorded.iter().any(|used| used.passes > 1) {
            return Err("use tool search or server-side tools".to_owned());
        } else if !conversation.calls().all(|call| is_defined(&call.tool)) {
            return Err("call tools whose definitions are not in the log".to_owned());
        }
        let listed = row(book, conversation, recorded_usd);
        // With no tool to call from code, nothing changes.
        if !settings.tools.iter().any(|tool| tool.kind() == "custom") {
            return Ok(Change { listed, uses: vec![Use::default(); self.draws.len()], token_scale: 1.0 });
        }
        let plan = conversation.plan(settings);
        let preambles = variant.preambles.clone().map_err(|_| "have settings that the API would refuse")?;
        let [baseline, changed] = preambles.map(|preamble| Estimate::new(preamble, &plan));
        let (anchor, recorded_usd) = (Anchor::new(baseline, &recorded), float(recorded_usd));
        let under = |draw| {
            let totals = anchor.totals(&changed, draw);
            let token_usd = (totals.token_usd(anchor.warm_share())? - recorded_usd) / anchor.token_scale();
            Some(Use { token_usd, container_minutes: totals.container_minutes })
        };
        let uses = self.draws.iter().map(under).collect::<Option<_>>().ok_or("would use an unpriced model")?;
        Ok(Change { listed, uses, token_scale: anchor.token_scale() })
    }

    fn keep(&mut self, variant: &Variant, Change { listed, uses, token_scale }: Change) {
        let entry = self.workloads.entry(variant.workload);
        let index = entry.index();
        let workload = entry.or_insert_with(|| {
            let tools = variant.settings.tools.iter().map(|tool| tool.name.clone()).collect();
            Workload::new(listed.model.clone(), variant.model_for_scripts.clone(), tools, uses.len())
        });
        workload.add(listed.recorded_cost_usd, listed.tool_calls, token_scale, &uses);
        self.rows.push(Row::new(listed, index, &uses));
    }

    /// The answer for the whole of the tally that the conversations came from.
    pub fn finish(mut self, tally: &Tally) -> WhatIf {
        self.estimate_waiting();
        let left_out = |(reason, (conversations, cost_usd))| LeftOut { reason, conversations, cost_usd };
        let left_out = self.left_out.into_iter().map(left_out).collect();
        bills::add_up(self.engine.book(), tally, self.workloads.into_values().collect(), self.rows, left_out)
    }
}

/// What the log tells of a conversation.
fn row(book: &PriceBook, conversation: &Conversation, recorded_cost_usd: Decimal) -> WhatIfRow {
    let tokenizer = book.tokenizer(&conversation.model);
    let called: BTreeSet<&String> = conversation.calls().map(|call| &call.tool).collect();
    WhatIfRow {
        path: conversation.path.clone(),
        conversation: conversation.number,
        model: conversation.model.clone(),
        tools: called.into_iter().cloned().collect(),
        tool_calls: conversation.calls().count() as u64,
        result_tokens: conversation.calls().map(|call| tokens::text(tokenizer, &call.result)).sum(),
        recorded_cost_usd,
        ..WhatIfRow::default()
    }
}

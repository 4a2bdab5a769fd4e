//! Estimates conversations one at a time, and keeps only their sums and a row of each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::bills::{self, Row, Use, Workload};
use super::models::model_for_scripts;
use crate::api::OfferedTool;
use crate::cost::catalog::PriceBook;
use crate::cost::tokens;
use crate::results::{LeftOut, Tally, WhatIf, WhatIfRow};
use crate::runner::arm;
use crate::simulator::{Anchor, Assumptions, Draw, Engine};
use crate::traffic::conversations::Conversation;
use crate::util::decimal::float;

pub struct Estimator {
    engine: Engine,
    /// The typical assumptions, and then the draws that every conversation shares.
    draws: Vec<Draw>,
    workloads: IndexMap<u64, Workload>,
    rows: Vec<Row>,
    /// How many conversations each reason left out, and what they cost.
    left_out: BTreeMap<String, (u64, Option<Decimal>)>,
}

impl Estimator {
    pub fn new(book: &PriceBook) -> Self {
        let assumed = Assumptions::default();
        let draws = [assumed.typical()].into_iter().chain(assumed.draws()).collect();
        let (workloads, rows, left_out) = Default::default();
        Self { engine: Engine::new(Arc::new(book.clone())), draws, workloads, rows, left_out }
    }

    pub fn add(&mut self, conversation: &Conversation) {
        let recorded_usd = conversation.cost_usd(self.engine.book());
        let priced = recorded_usd.ok_or_else(|| "use an unpriced model".to_owned());
        match priced.and_then(|usd| Ok((usd, self.estimate(conversation, usd)?))) {
            Ok((usd, (uses, token_scale))) => self.keep(conversation, usd, &uses, token_scale),
            Err(reason) => {
                let (count, usd) = self.left_out.entry(reason).or_insert((0, Some(Decimal::ZERO)));
                (*count, *usd) = (*count + 1, crate::cost::billing::sum([*usd, recorded_usd]));
            }
        }
    }

    fn model_for_scripts<'a>(&'a self, conversation: &'a Conversation) -> &'a str {
        model_for_scripts(self.engine.book(), &conversation.model, crate::record::today())
    }

    /// What scripts would add under each draw, and its recorded tokens over the counted ones. An error is why that cannot
    /// be told, as it follows "because they".
    fn estimate(&self, conversation: &Conversation, recorded_usd: Decimal) -> Result<(Vec<Use>, f64), String> {
        let (recorded, settings) = (conversation.usage(), conversation.request_settings());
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
        // With no tool to call from code, nothing changes.
        if !settings.tools.iter().any(is_own) {
            return Ok((vec![Use::default(); self.draws.len()], 1.0));
        }
        let mut scripted = settings.clone();
        scripted.model = self.model_for_scripts(conversation).to_owned();
        arm::call_from_code(&mut scripted);

        let plan = conversation.plan(&settings);
        let estimate =
            |settings| self.engine.estimate(settings, &plan).map_err(|_| "have settings that the API would refuse");
        let (anchor, changed) = (Anchor::new(estimate(&settings)?, &recorded), estimate(&scripted)?);
        let under = |draw| {
            let totals = anchor.totals(&changed, draw);
            let token_usd = (totals.token_usd(anchor.warm_share())? - float(recorded_usd)) / anchor.token_scale();
            Some(Use { token_usd, container_minutes: totals.container_minutes })
        };
        let uses = self.draws.iter().map(under).collect::<Option<_>>().ok_or("would use an unpriced model")?;
        Ok((uses, anchor.token_scale()))
    }

    fn keep(&mut self, conversation: &Conversation, recorded_usd: Decimal, uses: &[Use], token_scale: f64) {
        let model_for_scripts = self.model_for_scripts(conversation).to_owned();
        let entry = self.workloads.entry(conversation.workload());
        let index = entry.index();
        let workload = entry.or_insert_with(|| {
            let tools: Vec<String> = conversation.tools().iter().map(|tool| tool.name.clone()).collect();
            let model_for_scripts = if tools.is_empty() { conversation.model.clone() } else { model_for_scripts };
            Workload::new(conversation.model.clone(), model_for_scripts, tools, uses.len())
        });
        let tool_calls = conversation.calls().count() as u64;
        workload.add(recorded_usd, tool_calls, token_scale, uses);

        let tokenizer = self.engine.book().tokenizer(&conversation.model);
        let called: BTreeSet<&String> = conversation.calls().map(|call| &call.tool).collect();
        let listed = WhatIfRow {
            path: conversation.path.clone(),
            conversation: conversation.number,
            model: conversation.model.clone(),
            tools: called.into_iter().cloned().collect(),
            tool_calls,
            result_tokens: conversation.calls().map(|call| tokens::text(tokenizer, &call.result)).sum(),
            recorded_cost_usd: recorded_usd,
            ..WhatIfRow::default()
        };
        self.rows.push(Row::new(listed, index, uses));
    }

    /// The answer for the whole of the tally that the conversations came from.
    pub fn finish(self, tally: &Tally) -> WhatIf {
        let left_out = |(reason, (conversations, cost_usd))| LeftOut { reason, conversations, cost_usd };
        let left_out = self.left_out.into_iter().map(left_out).collect();
        bills::add_up(self.engine.book(), tally, self.workloads.into_values().collect(), self.rows, left_out)
    }
}

fn is_own(tool: &OfferedTool) -> bool {
    tool.kind() == "custom"
}

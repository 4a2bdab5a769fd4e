//! What a recorded direct conversation would cost if scripts made its calls. The recorded usage is the
//! anchor, and only what the mode changes is estimated.

mod rewrite;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use self::rewrite::{Behaviour, Rewrite, Work};
use crate::cost::billing;
use crate::cost::catalog::{PriceBook, Tokenizer};
use crate::cost::tokens;
use crate::results::{WhatIf, WhatIfRow};
use crate::simulator::{self, Assumptions};
use crate::tools;
use crate::traffic::conversations::{Conversation, LoggedRequest, Preamble};

/// The share of the results that a script prints, if that is more than the answer's length. The one published
/// comparison printed about 5%; the ends are a guess.
const PRINTED_SHARE: [f64; 3] = [0.0, 0.05, 0.5];
/// Tokens of a script besides its calls. Responses that wrote one in public recordings took 92 to 725, calls and
/// framing included.
const SCRIPT_LOGIC: [f64; 3] = [20.0, 150.0, 600.0];
const MOST_OVERHEADS: usize = 256;

/// Estimates conversations one at a time, and keeps only a row of each.
pub struct Estimator<'a> {
    book: &'a PriceBook,
    assumed: Assumptions,
    /// By the preamble's address, which the entry keeps from being reused, and the model.
    overheads: HashMap<(usize, String), (Arc<Preamble>, f64)>,
    rows: Vec<WhatIfRow>,
    left_out: BTreeMap<&'static str, usize>,
}

impl<'a> Estimator<'a> {
    pub fn new(book: &'a PriceBook) -> Self {
        let (overheads, rows, left_out) = Default::default();
        Self { book, assumed: Assumptions::default(), overheads, rows, left_out }
    }

    pub fn add(&mut self, conversation: &Conversation) {
        match self.estimate(conversation) {
            Ok(row) => self.rows.push(row),
            Err(reason) => *self.left_out.entry(reason).or_default() += 1,
        }
    }

    fn estimate(&mut self, conversation: &Conversation) -> Result<WhatIfRow, &'static str> {
        let recorded: Vec<_> = conversation.requests.iter().map(|request| request.used.clone()).collect();
        if recorded.iter().any(|used| used.calls.scripts + used.calls.from_code > 0) {
            return Err("already run scripts");
        }
        let searches = conversation.calls().any(|call| call.finds_tools);
        if conversation.unsupported.is_some() || searches || recorded.iter().any(|used| used.passes != 1) {
            return Err("use server-side tools, tool search, images or documents");
        }
        let tokenizer = self.book.tokenizer(&conversation.model);
        let mut scripted = HashSet::new();
        let turns: Vec<(&[LoggedRequest], Option<Work>)> =
            (conversation.requests.chunk_by(|a, b| a.used.turn == b.used.turn))
                .map(|requests| (requests, self.work(conversation, requests, tokenizer, &mut scripted)))
                .collect();
        let works = || turns.iter().filter_map(|(_, work)| work.as_ref());
        if works().next().is_none() {
            return Err("have no recorded tool call with its result");
        }
        let overhead = self.overhead(conversation);
        let cost = |requests: &[_]| billing::price(self.book, requests).cost_usd.ok_or("use an unpriced model");
        let case = |end: usize| {
            let mut rewrite = Rewrite::new(self.behaviour(conversation, end), overhead, conversation.caches && end < 2);
            turns.iter().for_each(|(requests, work)| rewrite.turn(requests, work.as_ref()));
            cost(&rewrite.requests)
        };
        let (recorded_cost_usd, low, typical, high) = (cost(&recorded)?, case(0)?, case(1)?, case(2)?);
        let called: BTreeSet<&String> = conversation.calls().map(|call| &call.tool).collect();
        Ok(WhatIfRow {
            path: conversation.path.clone(),
            conversation: conversation.number,
            model: conversation.model.clone(),
            tools: called.into_iter().cloned().collect(),
            tool_calls: works().map(|work| work.calls).sum(),
            result_tokens: works().map(|work| work.results as u64).sum(),
            recorded_cost_usd,
            estimated_low_usd: low.min(typical),
            estimated_typical_usd: typical,
            estimated_high_usd: high.max(typical),
            estimated_saving_usd: (recorded_cost_usd - typical).normalize(),
        })
    }

    /// The sizes of what was called between a turn's first and last recorded requests. Its tools join `scripted`.
    fn work<'c>(
        &self,
        conversation: &'c Conversation,
        requests: &[LoggedRequest],
        tokenizer: Tokenizer,
        scripted: &mut HashSet<&'c str>,
    ) -> Option<Work> {
        let (first, last) = (requests.first()?, requests.last()?);
        let turn = conversation.turns.get(first.used.turn)?;
        let batches = turn.batches.get(first.batches_before..last.batches_before)?;
        let calls = || batches.iter().flatten();
        let size = |text: &str| tokens::text(tokenizer, text) as f64;
        let opening =
            batches.first()?.iter().map(|call| json!({ "type": "tool_use", "name": call.tool, "input": call.input }));
        let (results, bytes) =
            calls().fold((0.0, 0), |(n, bytes), call| (n + size(&call.result), bytes + call.result.len()));

        let called: BTreeSet<&str> = calls().map(|call| call.tool.as_str()).collect();
        let offered = conversation.tools();
        let description = |name: &str| offered.iter().find(|tool| tool["name"] == name)?["description"].as_str();
        let new = called.iter().filter(|name| scripted.insert(name));
        let documented: Vec<bool> = new.map(|name| description(name).is_some_and(tools::spells_out_output)).collect();
        let written: f64 = calls().map(|call| size(&format!("await {}({})\n", call.tool, call.input))).sum();
        let count = calls().count();
        Some(Work {
            calls: count as u64,
            results,
            tokens_per_character: results / bytes.max(1) as f64,
            answer: size(&turn.answer),
            opening_calls: opening.map(|block| tokens::block(tokenizer, &block, batches[0].len() > 1) as f64).sum(),
            // A loop names each tool once, and a script at its longest spells out every call.
            script_calls: [written * called.len() as f64 / count as f64, written],
            extra_scripts: self.assumed.range(simulator::extra_scripts(&documented, batches.len(), bytes)),
            script_framing: [
                json!({ "type": "server_tool_use", "name": "code_execution", "input": { "code": "" } }),
                json!({ "type": "code_execution_tool_result", "content": { "stdout": "" } }),
            ]
            .map(|block| tokens::block(tokenizer, &block, false) as f64),
        })
    }

    fn behaviour(&self, conversation: &Conversation, end: usize) -> Behaviour {
        let thinking = conversation.preambles[0].thinking.as_ref().unwrap_or(&Value::Null);
        let thinks = self.book.model(&conversation.model).is_some_and(|model| simulator::thinks(model, thinking));
        Behaviour {
            end,
            printed_share: PRINTED_SHARE[end],
            script_logic: SCRIPT_LOGIC[end],
            remark: self.assumed.range("remark_tokens")[end],
            extra_script_length: self.assumed.range("extra_script_length")[end],
            peek_characters: self.assumed.range("peek_characters")[end],
            // The more that the recording spent on sifting, the cheaper it is without.
            sifting: self.assumed.range(if thinks { "sifting" } else { "sifting_without_thinking" })[2 - end],
        }
    }

    /// What calling from code adds to the prompt of every pass.
    fn overhead(&mut self, conversation: &Conversation) -> f64 {
        if self.overheads.len() == MOST_OVERHEADS {
            self.overheads.clear();
        }
        let (preamble, model) = (&conversation.preambles[0], &conversation.model);
        let measure = || {
            let from_code = |tool: &Value| {
                let mut tool = tool.as_object().cloned().unwrap_or_default();
                tool.insert("allowed_callers".to_owned(), json!(["code_execution_20260120"]));
                Value::from(tool)
            };
            let size =
                |tools: Vec<Value>| tokens::request(self.book, &json!({ "model": model, "tools": tools })) as f64;
            (preamble.clone(), size(preamble.tools.iter().map(from_code).collect()) - size(preamble.tools.clone()))
        };
        self.overheads.entry((Arc::as_ptr(preamble).addr(), model.clone())).or_insert_with(measure).1
    }

    /// The rows, ranked, with what was assumed and what was left out.
    pub fn finish(mut self) -> WhatIf {
        self.rows.sort_by_key(|row| std::cmp::Reverse(row.estimated_saving_usd));
        let [_, typical, high] = PRINTED_SHARE.map(|share| share * 100.0);
        let ends = |name| self.assumed.range(name).map(|end| end.to_string()).join(", ");
        let mut assumptions = vec![
            format!(
                "A script prints as much of the results as the recorded answer was long, or more: {typical}% of them in \
                 the typical case and {high}% in the high one. If the model has to read them all, nothing is saved."
            ),
            format!(
                "One script can make all of a turn's calls, after extra ones (low, typical, high): {} where outputs are \
                 undocumented, {} where they are documented, and {} for one simple step or tools already used.",
                ends("extra_scripts"),
                ends("extra_scripts_documented"),
                ends("extra_scripts_simple")
            ),
            "Caching is as recorded. Where it is used, the hidden prompt of code execution is read from the cache, except in \
             the high case."
                .into(),
            "Each conversation pays the minimum for one container, without the free hours."
                .into(),
        ];
        let is_unable = |model: &&str| self.book.model(model).is_some_and(|model| model.programmatic != Some(true));
        let unable: BTreeSet<&str> = self.rows.iter().map(|row| row.model.as_str()).filter(is_unable).collect();
        let priced_anyway = |model| format!("{model} cannot call tools from code. Its rows are priced as if it could.");
        assumptions.extend(unable.into_iter().map(priced_anyway));
        assumptions.extend(
            self.left_out
                .iter()
                .map(|(reason, count)| format!("Conversations left out because they {reason}: {count}.")),
        );
        WhatIf { assumptions, conversations: self.rows }
    }
}

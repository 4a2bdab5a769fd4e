//! What each tool's definition and results cost.
//!
//! A prompt holds the definitions first and the results in their order, and it is billed in the same order: cache reads,
//! then cache writes, then uncached input. So where a text lies in each recorded prompt tells what was paid for it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rust_decimal::Decimal;
use serde_json::json;

use crate::api::OfferedTool;
use crate::cost::billing::price_as;
use crate::cost::catalog::{PriceBook, Tokenizer};
use crate::cost::meter::RequestUse;
use crate::cost::tokens;
use crate::results::ToolTally;
use crate::traffic::conversations::Conversation;
use crate::util::decimal::float;

const MOST_REMEMBERED: usize = 256;

/// The name and the tokens of each definition.
type Sizes = Arc<[(String, f64)]>;

pub struct ToolCosts<'a> {
    book: &'a PriceBook,
    tools: BTreeMap<String, Spent>,
    /// By the digest of the settings.
    sizes: HashMap<(u64, Tokenizer), Sizes>,
}

#[derive(Default)]
struct Spent {
    calls: u64,
    definition_tokens: Option<f64>,
    result_tokens: f64,
    definition_usd: f64,
    results_usd: f64,
    is_unpriced: bool,
}

/// The tokens of one pass and the dollars of all passes, for each class in the order of a prompt.
struct PromptCost([(f64, f64); 3]);

impl PromptCost {
    fn of(book: &PriceBook, used: &RequestUse) -> Option<Self> {
        let mut classes = [(0.0, 0.0); 3];
        for (index, charge) in used.charges.iter().enumerate() {
            let (tokens, cost) = (charge.tokens, price_as(book, used, index, &charge.tokens)?);
            let counts = [tokens.cache_read, tokens.cache_write_5m.saturating_add(tokens.cache_write_1h), tokens.input];
            for ((class, count), usd) in
                classes.iter_mut().zip(counts).zip([cost.cache_read, cost.cache_write, cost.input])
            {
                *class = (class.0 + count as f64 / f64::from(used.passes.max(1)), class.1 + float(usd));
            }
        }
        Some(Self(classes))
    }

    /// What the tokens from `start` on cost.
    fn of_part(&self, start: f64, length: f64) -> f64 {
        let (mut from, mut spent) = (0.0, 0.0);
        for (tokens, usd) in self.0.into_iter().filter(|(tokens, _)| *tokens > 0.0) {
            spent += usd * ((start + length).min(from + tokens) - start.max(from)).max(0.0) / tokens;
            from += tokens;
        }
        spent
    }
}

impl<'a> ToolCosts<'a> {
    pub fn new(book: &'a PriceBook) -> Self {
        Self { book, tools: BTreeMap::new(), sizes: HashMap::new() }
    }

    pub fn add(&mut self, conversation: &Conversation) {
        let tokenizer = self.book.tokenizer(&conversation.model);
        let costs: Vec<_> = conversation.requests.iter().map(|it| PromptCost::of(self.book, &it.used)).collect();
        // What a part of the prompt cost in every request from this one on.
        let paid = |first: usize, start: f64, length: f64| -> Option<f64> {
            costs[first..].iter().map(|cost| Some(cost.as_ref()?.of_part(start, length))).sum()
        };
        let mut start = 0.0;
        for (name, size) in self.definitions(conversation, tokenizer).iter() {
            let (spent, usd) = (self.tools.entry(name.clone()).or_default(), paid(0, start, *size));
            spent.definition_tokens = Some(*size);
            spent.definition_usd += usd.unwrap_or(0.0);
            spent.is_unpriced |= usd.is_none();
            start += size;
        }
        for (index, pair) in conversation.requests.windows(2).enumerate() {
            let (before, request) = (&pair[0], &pair[1]);
            let known = if before.used.turn == request.used.turn { before.batches_before } else { 0 };
            let batches =
                conversation.turns.get(request.used.turn).and_then(|it| it.batches.get(known..request.batches_before));
            let mut end = request.used.prompt_by_pass().first().map_or(0.0, |prompt| *prompt as f64);
            for call in batches.into_iter().flatten().flatten().rev() {
                let block = || json!({ "type": "tool_result", "content": call.result });
                let size =
                    if call.from_code { 0.0 } else { (tokens::block(tokenizer, &block(), false) as f64).min(end) };
                end -= size;
                let (spent, usd) = (self.tools.entry(call.tool.clone()).or_default(), paid(index + 1, end, size));
                spent.calls += 1;
                spent.result_tokens += size;
                spent.results_usd += usd.unwrap_or(0.0);
                spent.is_unpriced |= usd.is_none();
            }
        }
    }

    fn definitions(&mut self, conversation: &Conversation, tokenizer: Tokenizer) -> Sizes {
        if self.sizes.len() == MOST_REMEMBERED {
            self.sizes.clear();
        }
        let settings = &conversation.settings[0];
        let measure = || {
            let loaded = settings.tools.iter().filter(|tool| !tool.is_deferred() && tool.kind() == "custom");
            let size = |tool: &OfferedTool| tokens::definition(tokenizer, &json!(tool), false) as f64;
            loaded.map(|tool| (tool.name.clone(), size(tool))).collect()
        };
        self.sizes.entry((conversation.settings_digest, tokenizer)).or_insert_with(measure).clone()
    }

    /// The dearest first.
    pub fn finish(self) -> Vec<ToolTally> {
        let row = |(name, spent): (String, Spent)| {
            let usd = |usd: f64| {
                Decimal::try_from(usd).ok().filter(|_| !spent.is_unpriced).map(|usd| usd.round_dp(8).normalize())
            };
            let definition_cost_usd = spent.definition_tokens.and(usd(spent.definition_usd));
            let results_cost_usd = usd(spent.results_usd);
            ToolTally {
                name,
                calls: spent.calls,
                definition_tokens: spent.definition_tokens.map(|tokens| tokens as u64),
                result_tokens: spent.result_tokens as u64,
                definition_cost_usd,
                results_cost_usd,
                cost_usd: results_cost_usd.map(|usd| usd + definition_cost_usd.unwrap_or_default()),
            }
        };
        let mut tools: Vec<ToolTally> = self.tools.into_iter().map(row).collect();
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.cost_usd.unwrap_or(Decimal::MAX)));
        tools
    }
}

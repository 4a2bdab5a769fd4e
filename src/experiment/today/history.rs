//! Whether a program trims its history as it did, and what another way of trimming does to the cost.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::api::Text;
use crate::cost::billing::price_as;
use crate::cost::cache::chain;
use crate::cost::catalog::{PriceBook, Tokenizer};
use crate::cost::meter::{Tokens, count_passes, planned};
use crate::cost::tokens;
use crate::record::{Messages, SentRequest, Trial};
use crate::util::decimal::float;

/// A smaller change in what the history costs is within the estimator's own error.
const NEGLIGIBLE: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct HistoryChange {
    /// The share of the conversation so far that a request holds, as recorded and today.
    pub shares: [f64; 2],
    /// What today's history would cost if it were trimmed as recorded.
    usd: f64,
    /// What it costs, over that.
    factor: f64,
}

/// The messages of a trial's requests as they were sent, and as they would be if none were trimmed or rewritten.
#[derive(Default)]
struct History {
    sent_tokens: f64,
    whole_tokens: f64,
    sent_usd: f64,
    whole_usd: f64,
    /// How many messages each request has, and how many of them are as in the request before.
    shape: Vec<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Message {
    /// Of what the model reads, so without cache markers.
    digest: u128,
    tokens: u64,
    is_assistants: bool,
}

impl HistoryChange {
    /// Both trials hold the same responses.
    pub fn between(book: &PriceBook, recorded: &Trial, today: &Trial) -> Option<Self> {
        if only_appends(recorded) && only_appends(today) {
            return None;
        }
        let (then, now) = (History::of(book, recorded)?, History::of(book, today)?);
        let usd = now.whole_usd * then.sent_usd / then.whole_usd;
        let factor = now.sent_usd / usd;
        // The same trimming keeps another share of larger or smaller results, and that is no change to the program.
        let resized = if then.shape == now.shape { (now.whole_tokens / then.whole_tokens).ln().abs() } else { 0.0 };
        let shares = [then, now].map(|history| history.sent_tokens / history.whole_tokens);
        (factor.is_finite() && factor.ln().abs() > NEGLIGIBLE + resized).then_some(Self { shares, usd, factor })
    }

    /// What a trial's tokens cost after the change, given what they cost before it.
    pub fn applied_to(&self, token_usd: f64) -> f64 {
        token_usd + self.usd.min(token_usd) * (self.factor - 1.0)
    }
}

/// Whether every request holds all the messages of the one before, unchanged.
fn only_appends(trial: &Trial) -> bool {
    let mut lengths = HashMap::new();
    trial.exchanges.iter().flat_map(|exchange| &exchange.request).all(|sent| {
        let length = lengths.entry(sent.conversation).or_insert(0);
        let kept = if let Some(Messages::Kept(0, end)) = sent.messages.first() { *end } else { 0 };
        let keeps_all = kept == *length;
        *length = kept + sent.messages.len() - usize::from(kept > 0);
        keeps_all
    })
}

impl History {
    /// `None` if a model is unpriced. A conversation's first request has no history, so it is left out.
    fn of(book: &PriceBook, trial: &Trial) -> Option<Self> {
        let from_code: HashSet<&str> =
            trial.calls().filter(|call| call.script.is_some()).map(|call| &*call.id).collect();
        let mut history = Self::default();
        // Each conversation's last messages, and the tokens of all that it has ever held.
        let mut conversations: HashMap<usize, (Vec<Message>, u64)> = HashMap::new();
        for exchange in &trial.exchanges {
            let sent = exchange.request.as_ref()?;
            let (before, whole_before) = conversations.remove(&sent.conversation).unwrap_or_default();
            let messages = messages_of(sent, &before, book.tokenizer(&sent.settings.model), &from_code);
            let size = |messages: &[Message]| messages.iter().map(|message| message.tokens).sum::<u64>();
            let newest = messages.iter().rposition(|message| message.is_assistants).filter(|_| !before.is_empty());
            let whole = whole_before + size(&messages[newest.unwrap_or(0)..]);
            if !before.is_empty() {
                let same = before.iter().zip(&messages).take_while(|(old, new)| old.digest == new.digest).count();
                let (billed, passes) =
                    (Tokens::of(&exchange.response.usage), f64::from(count_passes(&exchange.response)));
                // A cache is read only as far as the messages are unchanged.
                let usd = |tokens: u64, unchanged: u64| {
                    let tokens = match billed.prompt() > billed.input {
                        true => {
                            Tokens { cache_read: unchanged, cache_write_5m: tokens - unchanged, ..Tokens::default() }
                        }
                        false => Tokens { input: tokens, ..Tokens::default() },
                    };
                    Some(passes * float(price_as(book, &planned(&sent.settings, tokens), 0, &tokens)?.total()))
                };
                history.sent_usd += usd(size(&messages), size(&messages[..same]))?;
                history.whole_usd += usd(whole, whole_before)?;
                history.sent_tokens += passes * size(&messages) as f64;
                history.whole_tokens += passes * whole as f64;
                history.shape.push((messages.len(), same));
            }
            conversations.insert(sent.conversation, (messages, whole));
        }
        Some(history)
    }
}

fn messages_of(
    sent: &SentRequest,
    before: &[Message],
    tokenizer: Tokenizer,
    from_code: &HashSet<&str>,
) -> Vec<Message> {
    let mut messages = Vec::new();
    for part in &sent.messages {
        match part {
            Messages::Kept(start, end) => messages.extend_from_slice(before.get(*start..*end).unwrap_or_default()),
            Messages::New(json) => messages.push(Message::of(json, tokenizer, from_code)),
        }
    }
    messages
}

impl Message {
    /// The calls that scripts made, and their results, never reach the model.
    fn of(json: &str, tokenizer: Tokenizer, from_code: &HashSet<&str>) -> Self {
        let mut message: Value = serde_json::from_str(json).unwrap_or_default();
        let mut counted = Self { digest: 0, tokens: 0, is_assistants: message["role"] == "assistant" };
        let blocks = match message.get_mut("content").map(Value::take) {
            Some(Value::Array(blocks)) => blocks,
            text => vec![json!({ "type": "text", "text": text })],
        };
        for mut block in blocks {
            if let Some(fields) = block.as_object_mut() {
                fields.shift_remove("cache_control");
            }
            counted.digest = chain(counted.digest, Text::from(block.to_string()).digest());
            if !block["id"].as_str().or(block["tool_use_id"].as_str()).is_some_and(|id| from_code.contains(id)) {
                counted.tokens += tokens::block(tokenizer, &block, false);
            }
        }
        counted
    }
}

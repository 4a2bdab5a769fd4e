//! The dated price book: what each model costs and what it can do.

use std::sync::LazyLock;

use indexmap::IndexMap;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::ids::{respelled, undated};
use crate::api::limits::USUAL_CACHE_MINIMUM;
use crate::api::{Abilities, Provider};

/// A book older than this is called out.
pub const FRESH_DAYS: i32 = 90;

/// Prices and capabilities, as of one date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceBook {
    pub date: Date,
    pub container: ContainerPrices,
    pub web_search_usd: Decimal,
    pub batch_multiplier: Decimal,
    pub us_region_multiplier: Decimal,
    /// The premium of a route that is not global, on a cloud platform or at OpenAI.
    pub regional_multiplier: Decimal,
    pub gov_region_multiplier: Decimal,
    /// The route of a cloud platform's response that was logged without its own.
    #[serde(skip)]
    pub unrecorded_region: Option<String>,
    /// The refusal categories that are billed even before any output.
    pub billed_refusals: Vec<String>,
    pub models: IndexMap<String, Model>,
    /// The name of the file whose entries were laid over the built-in ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overridden_by: Option<String>,
    /// The models that the file names, if it changes nothing else.
    #[serde(skip)]
    pub(super) only_overrides: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContainerPrices {
    pub usd_per_hour: Decimal,
    pub minimum_minutes: Decimal,
    pub free_hours_per_month: Decimal,
}

/// One model. Rates are US dollars per million tokens, and `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    /// In a user's file: the model to take unstated values from.
    #[serde(skip_serializing)]
    pub(super) like: Option<String>,
    /// Whose API serves it; Anthropic's if none is named.
    pub provider: Option<Provider>,
    pub input: Option<Decimal>,
    pub cache_write_5m: Option<Decimal>,
    pub cache_write_1h: Option<Decimal>,
    pub cache_read: Option<Decimal>,
    pub output: Option<Decimal>,
    /// What fast mode, or OpenAI's priority tier, multiplies every rate by.
    pub fast: Option<Decimal>,
    /// The same for OpenAI's other service tiers.
    pub flex: Option<Decimal>,
    pub ultrafast: Option<Decimal>,
    /// False for a model that costs the same on every route.
    pub regional_premium: Option<bool>,
    pub long_prompt: Option<LongPrompt>,
    pub tokenizer: Option<Tokenizer>,
    /// Whether code in the hosted container can call tools.
    pub programmatic: Option<bool>,
    pub min_cache_prefix: Option<u64>,
    /// Hidden tokens that any tool adds to each pass.
    pub tool_prompt: Option<u64>,
    /// The same, when `tool_choice` forces a call.
    pub forced_tool_prompt: Option<u64>,
    /// Whether it accepts a `tool_choice` that forces a call.
    pub forced_tool_choice: Option<bool>,
    pub context_window: Option<u64>,
    pub max_output: Option<u64>,
    /// Milliseconds for each output token, for simulated times.
    pub output_token_ms: Option<f64>,
    /// How many times wider than usual the simulator's allowance for error is, where little has been published.
    pub error_allowance: Option<f64>,
    /// The `thinking.type` values that it accepts.
    pub thinking: Option<Vec<String>>,
    pub thinks_by_default: Option<bool>,
    /// The `effort` values that it accepts.
    pub efforts: Option<Vec<String>>,
    /// The efforts at which its thinking cannot be turned off or cut back.
    pub efforts_that_think: Vec<String>,
    /// Whether it rereads the thinking of earlier turns. Every model of the newer tokenizer does.
    pub keeps_thinking: Option<bool>,
    /// Whether it frames each request at greater length than other models.
    pub long_framing: Option<bool>,
    /// Whether `code_execution_20250825` can call tools on it, as a beta.
    pub old_code_tool: Option<bool>,
    /// Whether a strict tool's schema may use `nullable`.
    pub strict_nullable: Option<bool>,
    /// Whether an OpenAI model takes cache breakpoints and options, and so can have caching turned off.
    pub cache_options: Option<bool>,
    /// Whether it refuses organisations with zero data retention.
    pub needs_retention: Option<bool>,
    pub retired: Option<bool>,
    pub retires: Option<Date>,
    pub aliases: Vec<String>,
    /// Whether a user's file added it, as a name of their own.
    #[serde(skip)]
    pub is_added: bool,
}

/// A premium on the whole request once its prompt passes a size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongPrompt {
    pub over: u64,
    pub multiplier: Decimal,
    /// The premium on output, where that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_multiplier: Option<Decimal>,
}

/// The two generations of Claude's tokenizer, and OpenAI's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tokenizer {
    #[serde(rename = "to_4_6")]
    To46,
    #[default]
    #[serde(rename = "from_4_7")]
    From47,
    #[serde(rename = "o200k_base")]
    O200k,
}

impl Model {
    /// What the API's rules need to know of it.
    pub(crate) fn abilities(&self) -> Abilities {
        Abilities {
            provider: self.provider.unwrap_or_default(),
            cache_options: self.cache_options,
            programmatic: self.programmatic,
            old_code_tool: self.old_code_tool,
            forced_tool_choice: self.forced_tool_choice,
            strict_nullable: self.strict_nullable,
            max_output: self.max_output,
            thinking: self.thinking.clone(),
            efforts: self.efforts.clone(),
            efforts_that_think: self.efforts_that_think.clone(),
        }
    }

    /// Whether its scripts run in a container, which takes time to start and is billed.
    pub(crate) fn has_containers(&self) -> bool {
        self.provider.unwrap_or_default().has_containers()
    }

    /// The shortest prefix that it caches, or the usual one if its own is not published.
    pub(crate) fn cache_minimum(&self) -> u64 {
        self.min_cache_prefix.unwrap_or(USUAL_CACHE_MINIMUM)
    }
}

impl PriceBook {
    /// The book that is compiled in.
    pub fn built_in() -> Self {
        static BOOK: LazyLock<PriceBook> =
            LazyLock::new(|| crate::util::yaml::built_in(include_str!("../../../data/prices.yaml")));
        BOOK.clone()
    }

    /// Finds a model by its id, however that is spelled or dated, but never by a prefix of it.
    pub fn model(&self, id: &str) -> Option<&Model> {
        self.entry(id).map(|(_, model)| model)
    }

    /// The book's own name for a model, or the id itself if the book lacks it.
    pub fn name<'a>(&'a self, id: &'a str) -> &'a str {
        self.entry(id).map_or(id, |(name, _)| name)
    }

    fn entry(&self, id: &str) -> Option<(&String, &Model)> {
        let by_alias = |id: &str| self.models.iter().find(|(_, model)| model.aliases.iter().any(|alias| alias == id));
        let exact = |id: &str| self.models.get_key_value(id).or_else(|| by_alias(id));
        let dated = |id: &str| exact(id).or_else(|| exact(undated(id)));
        dated(id).or_else(|| dated(&respelled(id)))
    }

    /// The tokenizer of a model; an unknown model is taken to be a new one.
    pub fn tokenizer(&self, id: &str) -> Tokenizer {
        self.model(id).and_then(|model| model.tokenizer).unwrap_or_default()
    }

    /// A warning, if the book is old enough for prices to have moved.
    pub fn age_warning(&self, today: Date) -> Option<String> {
        let days = (today - self.date).get_days();
        let advice = "update callcost or pass --prices FILE";
        (days > FRESH_DAYS)
            .then(|| format!("the price book is from {}, more than {FRESH_DAYS} days ago; {advice}", self.date))
    }
}

/// How to price a model that the book lacks.
pub fn how_to_add(model: &str) -> String {
    // A guess at the nearest model would be pasted, and would give a wrong price with no sign of it.
    format!(
        "pass --prices FILE, where FILE holds `models: {{ {model:?}: {{ like: MODEL }} }}` with a MODEL from `callcost \
         prices`, or the model's own input, output, cache_read and cache_write_5m rates"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_match_in_any_spelling_and_never_by_prefix() {
        let book = PriceBook::built_in();
        assert_eq!(book.name("claude-opus-5-5-20261001"), "claude-opus-5-5");
        assert_eq!(book.name("claude-sonnet-4-20250514"), "claude-sonnet-4-0");
        assert_eq!(book.name("claude-3-5-haiku-latest"), "claude-3-5-haiku");
        for spelling in ["anthropic/claude-sonnet-4.6", "Claude-4.6-Sonnet", "claude-sonnet-4-6@20260217"] {
            assert_eq!(book.name(spelling), "claude-sonnet-4-6");
        }
        assert_eq!((book.name("claude-3.5-haiku"), book.name("claude-2.1")), ("claude-3-5-haiku", "claude-2.1"));
        let on_clouds = [
            "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-sonnet-4-5-v1",
            "claude-sonnet-4-5-v2@20250929",
            "claude-sonnet-4-5-v2-20250929",
            "claude-sonnet-4-5-48k-20250929",
            "vertex_ai/claude-sonnet-4-5@default",
        ];
        for id in on_clouds {
            assert_eq!(book.name(id), "claude-sonnet-4-5");
        }
        assert_eq!([book.name("gpt-4o-2024-08-06"), book.name("gpt-4o-2024-05-13")], ["gpt-4o", "gpt-4o-2024-05-13"]);
        for unknown in ["claude-opus-5-7", "claude-opus-5-fast", "claude-sonnet-4-9-20270101", "opus-5"] {
            assert!(book.model(unknown).is_none(), "{unknown}");
        }
    }

    #[test]
    fn an_old_book_is_called_out() {
        let book = PriceBook::built_in();
        let after = |days: i64| book.age_warning(book.date + jiff::Span::new().days(days));
        assert!(after(90).is_none() && after(91).is_some());
    }
}

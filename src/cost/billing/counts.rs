//! The counts and costs that every output shows.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize, Serializer};

use crate::util::decimal::float;

/// Rounds money to the 12 places that every cost has.
pub fn round_money(usd: Decimal) -> Decimal {
    usd.round_dp(12).normalize()
}

/// Writes a quantity as a JSON number, and a whole one without a fraction.
pub fn as_number<S: Serializer>(value: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
    match value.to_u64().filter(|_| value.is_integer()) {
        Some(whole) => serializer.serialize_u64(whole),
        None => serializer.serialize_f64(float(value.round_dp(6))),
    }
}

fn as_optional_number<S: Serializer>(value: &Option<Decimal>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => as_number(value, serializer),
        None => serializer.serialize_none(),
    }
}

/// Declares the fields once, so that adding, scaling and listing cannot miss one.
macro_rules! counts {
    (
        quantities { $($(#[$quantity_doc:meta])* $quantity:ident,)* }
        times { $($(#[$time_doc:meta])* $time:ident,)* }
        costs { $($(#[$cost_doc:meta])* $cost:ident,)* }
    ) => {
        /// What some traffic used and cost: a sum, or a mean for one task. `None` is unknown, and
        /// one unknown part makes a sum unknown.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Counts {
            $($(#[$quantity_doc])* #[serde(serialize_with = "as_number")] pub $quantity: Decimal,)*
            $($(#[$time_doc])* #[serde(serialize_with = "as_optional_number")] pub $time: Option<Decimal>,)*
            $($(#[$cost_doc])* pub $cost: Option<Decimal>,)*
            /// Input, cache writes, cache reads and output together.
            pub token_cost_usd: Option<Decimal>,
            /// Tokens, containers at list price, and fees together.
            pub cost_usd: Option<Decimal>,
        }

        impl Default for Counts {
            fn default() -> Self {
                let zero = Some(Decimal::ZERO);
                Self { $($quantity: Decimal::ZERO,)* $($time: zero,)* $($cost: zero,)* token_cost_usd: zero, cost_usd: zero }
            }
        }

        impl Counts {
            /// The names of [`Self::values`].
            pub const NAMES: &[&str] = &[
                $(stringify!($quantity),)* $(stringify!($time),)* $(stringify!($cost),)* "token_cost_usd", "cost_usd",
            ];

            /// Counts of something that never ran, so that its time and cost are unknown.
            pub fn unknown() -> Self {
                Self { $($time: None,)* $($cost: None,)* token_cost_usd: None, cost_usd: None, ..Self::default() }
            }

            /// Every field, for a table's row.
            pub fn values(&self) -> Vec<Option<Decimal>> {
                vec![$(Some(self.$quantity),)* $(self.$time,)* $(self.$cost,)* self.token_cost_usd, self.cost_usd]
            }

            /// Adds other counts to these.
            pub fn add(&mut self, other: &Self) {
                $(self.$quantity = self.$quantity.saturating_add(other.$quantity);)*
                $(self.$time = sum([self.$time, other.$time]);)*
                $(self.$cost = sum([self.$cost, other.$cost]);)*
                self.total_up();
            }

            /// These counts times `numerator / denominator`, with each cost rounded once.
            pub fn scaled(&self, numerator: Decimal, denominator: Decimal) -> Self {
                let scale = |value: Decimal| value.saturating_mul(numerator).checked_div(denominator).unwrap_or_default();
                let mut scaled = Self {
                    $($quantity: scale(self.$quantity).round_dp(12).normalize(),)*
                    $($time: self.$time.map(|time| scale(time).round_dp(6).normalize()),)*
                    $($cost: self.$cost.map(|cost| round_money(scale(cost))),)*
                    ..Self::default()
                };
                scaled.total_up();
                scaled
            }
        }
    };
}

counts! {
    quantities {
        requests,
        /// Derived from each response's blocks.
        passes,
        /// Calls of client tools, by any caller.
        tool_calls,
        direct_calls,
        code_calls,
        /// Searches, fetches and other calls that the server answered.
        server_tool_calls,
        web_searches,
        scripts,
        /// Passes that wrote a script which then failed.
        wasted_passes,
        /// Calls of client tools that were answered with an error result.
        tool_errors,
        refused_writes,
        unanswered_calls,
        failed_attempts,
        /// Failed attempts that the API may have billed, for an amount that it never reported.
        possibly_billed_attempts,
        /// Uncached input.
        input_tokens,
        cache_write_5m_tokens,
        cache_write_1h_tokens,
        cache_read_tokens,
        output_tokens,
        containers,
        /// Derived: each container once, from first to last use, and for at least the minimum.
        billed_container_minutes,
        /// Derived: the same, if the minimum applied to every request.
        worst_case_container_minutes,
    }
    times {
        /// API and tool time together, without waiting and retries.
        latency_ms,
        api_ms,
        tool_ms,
        /// From the start of a trial to its first token.
        first_token_ms,
    }
    costs {
        input_cost_usd,
        cache_write_cost_usd,
        cache_read_cost_usd,
        output_cost_usd,
        /// At list price; only a forecast applies the free hours.
        container_cost_usd,
        fee_cost_usd,
    }
}

/// The sum, unless a part is unknown.
pub fn sum(parts: impl IntoIterator<Item = Option<Decimal>>) -> Option<Decimal> {
    Some(parts.into_iter().try_fold(Decimal::ZERO, |total, part| Some(total.saturating_add(part?)))?.normalize())
}

impl Counts {
    /// The sum of many.
    pub fn total<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for part in parts {
            total.add(part);
        }
        total
    }

    /// Uncached input, cache writes and cache reads together.
    pub fn prompt_tokens(&self) -> Decimal {
        self.input_tokens + self.cache_write_5m_tokens + self.cache_write_1h_tokens + self.cache_read_tokens
    }

    pub(super) fn total_up(&mut self) {
        self.token_cost_usd =
            sum([self.input_cost_usd, self.cache_write_cost_usd, self.cache_read_cost_usd, self.output_cost_usd]);
        self.cost_usd = sum([self.token_cost_usd, self.container_cost_usd, self.fee_cost_usd]);
    }
}

//! What `tally` found in traffic that other tools recorded.

use rust_decimal::Decimal;
use serde::Serialize;

use super::schema::PricesUsed;
use crate::cost::billing::Counts;

#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    pub format: u32,
    pub totals: Counts,
    pub files: Vec<FileTally>,
    pub models: Vec<ModelTally>,
    /// Files that could not be read. They are in no total.
    pub unreadable: Vec<Unreadable>,
    /// Models for which the price book lacks a rate.
    pub unpriced: Vec<String>,
    /// Whether any of it came from the simulator's fixtures.
    pub simulated: bool,
    /// Present with `--what-if`.
    pub what_if: Option<WhatIf>,
    pub prices: PricesUsed,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileTally {
    pub path: String,
    /// The recording's format, such as "vcrpy".
    pub format: String,
    pub totals: Counts,
}

#[derive(Clone, Debug, Serialize)]
pub struct ModelTally {
    pub model: String,
    pub totals: Counts,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unreadable {
    pub path: String,
    pub reason: String,
}

/// What the direct conversations would cost programmatically. Every such figure is simulated.
#[derive(Clone, Debug, Serialize)]
pub struct WhatIf {
    /// What was assumed, such as how much of the results a script prints.
    pub assumptions: Vec<String>,
    /// The largest typical saving first.
    pub conversations: Vec<WhatIfRow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WhatIfRow {
    pub path: String,
    /// Which of the file's conversations it is, from 1.
    pub conversation: usize,
    pub model: String,
    pub tools: Vec<String>,
    pub tool_calls: u64,
    pub result_tokens: u64,
    pub recorded_cost_usd: Decimal,
    pub estimated_low_usd: Decimal,
    pub estimated_typical_usd: Decimal,
    pub estimated_high_usd: Decimal,
    /// Recorded less typical; negative where programmatic calling would cost more.
    pub estimated_saving_usd: Decimal,
}

//! What `tally` found in traffic that other tools recorded.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Serialize, Serializer};

use super::schema::{FORMAT, PricesUsed};
use crate::cost::billing::{Counts, DAYS_A_MONTH};
use crate::cost::catalog::PriceBook;
use crate::cost::meter::RequestUse;

/// What some logs add up to.
#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    pub format: u32,
    /// The files and folders that were named.
    pub paths: Vec<String>,
    /// The ends of the period that was asked for.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// When the earliest and the latest counted requests began, of those that have a time.
    pub first_request: Option<Timestamp>,
    pub last_request: Option<Timestamp>,
    pub totals: TrafficCounts,
    /// Whether the log's counts are known to be too low, so that the real bill was higher.
    pub floor: bool,
    pub files: Vec<FileTally>,
    pub models: Vec<ModelTally>,
    pub grouped_by: Vec<By>,
    pub groups: Vec<Group>,
    /// Present with `--by tool`.
    pub tools: Option<Vec<ToolTally>>,
    /// Filled only on request.
    #[serde(skip)]
    pub requests: Vec<RequestTally>,
    /// Files that could not be read, or not in full.
    pub unreadable: Vec<Unreadable>,
    /// Models for which the price book lacks a rate.
    pub unpriced: Vec<String>,
    /// Whether any of it came from the simulator.
    pub simulated: bool,
    /// Present with `--what-if`.
    pub what_if: Option<WhatIf>,
    pub prices: PricesUsed,
    pub notes: Vec<String>,
}

impl Tally {
    /// How many days the requests span; `None` if it is under an hour, which says nothing of a month.
    pub fn days(&self) -> Option<f64> {
        let days = self.last_request?.duration_since(self.first_request?).as_secs_f64() / 86_400.0;
        // A log of whole days has no request in its very first or last moment.
        let days = if days > 0.95 * days.ceil() && days.ceil() - days < 0.5 { days.ceil() } else { days };
        (days >= 1.0 / 24.0).then_some(days)
    }

    /// How many such spans make a month.
    pub fn periods_a_month(&self) -> Option<f64> {
        Some(DAYS_A_MONTH / self.days()?)
    }

    pub(crate) fn empty(book: &PriceBook) -> Self {
        Self {
            format: FORMAT,
            paths: Vec::new(),
            since: None,
            until: None,
            first_request: None,
            last_request: None,
            totals: TrafficCounts::default(),
            floor: false,
            files: Vec::new(),
            models: Vec::new(),
            grouped_by: Vec::new(),
            groups: Vec::new(),
            tools: None,
            requests: Vec::new(),
            unreadable: Vec::new(),
            unpriced: Vec::new(),
            simulated: false,
            what_if: None,
            prices: PricesUsed::of(book),
            notes: Vec::new(),
        }
    }
}

/// The counts of some traffic. Those that are read off a response's content may be unknown.
#[derive(Clone, Debug, Default)]
pub struct TrafficCounts {
    pub counts: Counts,
    /// Whether the log holds only the usage of some request. Passes and calls are then unknown, whatever `counts` says.
    pub has_usage_only: bool,
}

impl TrafficCounts {
    pub(crate) const FROM_CONTENT: [&str; 7] =
        ["passes", "tool_calls", "direct_calls", "code_calls", "server_tool_calls", "scripts", "wasted_passes"];

    /// The figures that [`Counts::NAMES`] names, each `None` if it is unknown.
    pub fn values(&self) -> Vec<Option<Decimal>> {
        let is_known = |name: &&str| !self.has_usage_only || !Self::FROM_CONTENT.contains(name);
        Counts::NAMES.iter().zip(self.counts.values()).map(|(name, value)| value.filter(|_| is_known(name))).collect()
    }
}

impl std::ops::Deref for TrafficCounts {
    type Target = Counts;

    fn deref(&self) -> &Counts {
        &self.counts
    }
}

impl Serialize for TrafficCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.has_usage_only {
            return self.counts.serialize(serializer);
        }
        let mut fields = serde_json::json!(self.counts);
        for name in Self::FROM_CONTENT {
            fields[name].take();
        }
        fields.serialize(serializer)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FileTally {
    pub path: String,
    /// The recording's format, such as "vcrpy".
    pub format: String,
    pub totals: TrafficCounts,
    pub floor: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ModelTally {
    pub model: String,
    pub totals: TrafficCounts,
}

/// What the cost can be grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Day,
    Model,
    File,
    Tool,
}

impl By {
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Model => "model",
            Self::File => "file",
            Self::Tool => "tool",
        }
    }
}

/// The requests that share a day, a model or a file. A key that they were not grouped by is `None`.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// In UTC. `None` too for the requests that have no time.
    pub day: Option<String>,
    pub model: Option<String>,
    pub file: Option<String>,
    pub requests: u64,
    pub input_tokens: u64,
    pub cache_write_tokens: u64,
    pub cache_read_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<Decimal>,
}

/// The part of the recorded bill that one tool took. Its tokens are estimated.
#[derive(Clone, Debug, Serialize)]
pub struct ToolTally {
    pub name: String,
    pub calls: u64,
    /// `None` if the log lacks the definition.
    pub definition_tokens: Option<u64>,
    /// Each result once, though it is paid for on every later pass.
    pub result_tokens: u64,
    pub definition_cost_usd: Option<Decimal>,
    pub results_cost_usd: Option<Decimal>,
    /// The two together, or the results alone if the log lacks the definition.
    pub cost_usd: Option<Decimal>,
}

/// One request that counts in the total.
#[derive(Clone, Debug)]
pub struct RequestTally {
    pub path: String,
    /// The id of its response.
    pub id: String,
    pub started: Option<Timestamp>,
    pub used: RequestUse,
    pub is_usage_only: bool,
    pub floor: bool,
    pub token_cost_usd: Option<Decimal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unreadable {
    pub path: String,
    pub reason: String,
    /// It is not broken, but something else.
    pub is_other_format: bool,
}

/// What the traffic would cost with programmatic calling. Every such figure is simulated.
#[derive(Clone, Debug, Serialize)]
pub struct WhatIf {
    /// Over all the traffic. What could not be estimated is in each bill as it was recorded.
    pub total: Bills,
    /// The same over a month; `None` if the log's times do not tell.
    pub month: Option<Bills>,
    /// How many days the log spans.
    pub days: Option<f64>,
    /// The share of the recorded dollars that could be estimated, from 0 to 1.
    pub estimated_share: Option<f64>,
    /// The dearest first.
    pub workloads: Vec<WorkloadEstimate>,
    pub left_out: Vec<LeftOut>,
    /// What was assumed, such as how much of the results a script prints.
    pub assumptions: Vec<String>,
    /// The largest typical saving first.
    pub conversations: Vec<WhatIfRow>,
}

/// Each is `None` if a model is unpriced, and all but the first if nothing could be estimated.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bills {
    pub recorded_usd: Option<Decimal>,
    /// If every workload switched.
    pub programmatic_usd: Option<Decimal>,
    /// The 10th and 90th percentiles of that.
    pub low_usd: Option<Decimal>,
    pub high_usd: Option<Decimal>,
    /// If only the workloads that gain switched.
    pub selective_usd: Option<Decimal>,
}

/// The conversations that share a model and a set of tools, over the log's period.
#[derive(Clone, Debug, Default, Serialize)]
pub struct WorkloadEstimate {
    pub model: String,
    /// Another model, if that one cannot call tools from code.
    pub model_for_scripts: String,
    /// Those that it is offered.
    pub tools: Vec<String>,
    pub conversations: u64,
    pub tool_calls: u64,
    pub recorded_usd: Decimal,
    pub programmatic_usd: Decimal,
    pub low_usd: Decimal,
    pub high_usd: Decimal,
    /// Negative where programmatic calling would cost more.
    pub saving_usd: Decimal,
    /// The chance, from 0 to 1, that it would cost less.
    pub chance: f64,
}

impl WorkloadEstimate {
    /// Whether it costs less both in the typical case and in most draws of the assumptions.
    pub(crate) fn gains(&self) -> bool {
        self.saving_usd > Decimal::ZERO && self.chance > 0.5
    }
}

/// Conversations that could not be estimated.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// As it follows "because they".
    pub reason: String,
    pub conversations: u64,
    pub cost_usd: Option<Decimal>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct WhatIfRow {
    pub path: String,
    /// Which of the file's conversations it is, from 1.
    pub conversation: usize,
    /// Its place in [`WhatIf::workloads`], from 1.
    pub workload: usize,
    pub model: String,
    /// Those that it called.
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

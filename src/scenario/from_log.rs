//! What a log recorded, in a scenario that `init --from` made of it.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Share;

/// What the log that this scenario was made of recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FromLog {
    /// The mean cost of a conversation, which the verdict sets beside the first arm's.
    #[schemars(with = "Option<f64>")]
    pub cost_per_task_usd: Option<Decimal>,
    /// The share of the log's dollars that the scenario stands for. The verdict says so if it is under 90%.
    pub share_of_bill: Option<Share>,
}

//! Counts to money.

mod bill;
mod cold_starts;
mod containers;
mod counts;
mod notes;
mod production;
mod rates;
mod what_if;

pub use bill::{Alike, Bill, container_cost, price};
pub use cold_starts::{DAYS_A_MONTH, warm_share};
pub use counts::{Counts, as_number, round_money, sum};
pub use notes::pricing_notes;
pub use production::{Month, TaskUse};
pub use rates::price_as;
pub use what_if::{cold_cache_cost, fixed_prompt_cost, found_a_warm_cache, no_cache_cost};

//! From traffic to money: the price book, the meter that counts, the billing rules, and token estimates.

pub mod billing;
pub mod cache;
pub mod catalog;
pub mod meter;
pub mod tokens;

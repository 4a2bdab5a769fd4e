//! Replaces customer data with consistent stand-ins.

mod key;
mod patterns;
mod redactor;
mod renaming;
mod stand_in;
#[cfg(test)]
mod tests;

pub use key::{KEY_VARIABLE, Key};
pub use redactor::Redactor;
pub use renaming::Renaming;
pub use stand_in::{holds_stand_in, stand_in_by_context, stand_ins, without_stand_ins};

//! Every sentence in the results. Nothing here decides anything, and nothing reads a sentence back.

pub mod advice;
pub mod checks;
pub mod notes;
pub mod reasons;
pub mod saving;
pub mod steps;
pub mod summaries;
pub mod verdict;

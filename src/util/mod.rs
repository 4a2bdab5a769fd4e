//! Plumbing that knows nothing of callcost: errors, files, YAML, tables and wording.

pub mod decimal;
pub mod files;
pub mod json;
pub mod problem;
pub mod table;
pub mod turns;
pub mod words;
pub mod worker;
pub mod yaml;

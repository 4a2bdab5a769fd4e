//! Secrets, redaction, and what git may see.

pub mod git;
pub mod redact;
pub mod secrets;

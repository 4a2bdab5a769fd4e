//! Secrets, redaction, and what git may see.

pub mod redact;
pub mod secrets;

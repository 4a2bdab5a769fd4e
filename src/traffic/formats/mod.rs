//! One file for each kind of log. To add one, implement [`Format`] in a new file, and list it here.

mod batch_results;
mod claude_code;
mod exchanges;
mod langsmith;
mod litellm;
mod otlp;
mod responses;

use super::format::Format;

/// A reader of each format, for one file. The first that knows a record takes it.
pub fn all() -> Vec<Box<dyn Format>> {
    vec![
        Box::<claude_code::ClaudeCode>::default(),
        Box::<otlp::Otlp>::default(),
        Box::new(litellm::LiteLlm),
        Box::new(langsmith::LangSmith),
        Box::new(exchanges::Exchanges),
        Box::new(batch_results::BatchResults),
        Box::<responses::Responses>::default(),
    ]
}

//! What the rules are given about one arm.

use crate::api::Settings;
use crate::cost::catalog::{Model, PriceBook};
use crate::scenario::{Arm, Scenario, Source, Tool, ToolEntry};

/// What one arm sends, less its messages.
pub(super) struct ArmRequest<'a> {
    pub scenario: &'a Scenario,
    pub arm: &'a Arm,
    pub tools: &'a [Tool],
    pub book: &'a PriceBook,
    /// All unknown if the book lacks the model, so that no rule fires on a guess.
    pub model: &'a Model,
    pub request: Settings,
}

impl ArmRequest<'_> {
    /// Whether code in the hosted container may call any tool.
    pub fn is_programmatic(&self) -> bool {
        self.request.tools.iter().any(|tool| tool.is_callable_from_code())
    }

    pub fn arm_key(&self, field: &str) -> String {
        format!("{}.{field}", self.arm.key)
    }

    /// The key of a setting that the arm may state or take from the top of the file.
    pub fn setting_key(&self, field: &str) -> String {
        let own = self.arm_key(field);
        if self.scenario.has_key(&own) { own } else { field.to_owned() }
    }
}

/// Every name that a call can have, or `None` while the tools of an MCP server are unknown.
pub(super) fn tool_names<'a>(scenario: &'a Scenario, tools: &'a [Tool]) -> Option<Vec<&'a str>> {
    let is_unlisted = |(index, entry): (usize, &ToolEntry)| {
        matches!(entry, ToolEntry::Mcp(_)) && tools.iter().all(|tool| tool.source != Source::Mcp(index))
    };
    let built_in = scenario.built_ins().map(|tool| tool.family.tool_name());
    let names = tools.iter().map(|tool| tool.definition.name.as_str()).chain(built_in).collect();
    (!scenario.tools.iter().enumerate().any(is_unlisted)).then_some(names)
}

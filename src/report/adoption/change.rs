//! What differs between the baseline's requests and the winner's.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::OfferedTool;
use crate::results::ArmSetup;

/// What turns a request that the application sends today into the winner's.
pub struct RequestChange {
    /// Top-level fields to set. The cache marker is among them even if the baseline has it, since the bill needs it.
    pub fields: Map<String, Value>,
    pub dropped_fields: Vec<String>,
    /// Fields to add to definitions, each with the names of its tools.
    pub tool_fields: Vec<(Value, Vec<String>)>,
    pub new_tools: Vec<OfferedTool>,
    pub dropped_tools: Vec<String>,
    pub prefix_marker: Option<Value>,
    pub betas: Vec<String>,
}

impl RequestChange {
    /// `None` if the results do not hold the arms' requests.
    pub fn between(baseline: &ArmSetup, winner: &ArmSetup) -> Option<Self> {
        let (before, after) = (baseline.request.as_ref()?, winner.request.as_ref()?);
        let mut fields = after.fields.clone();
        fields.retain(|name, value| name == "cache_control" || before.fields.get(name) != Some(value));

        let mut old_tools: IndexMap<String, OfferedTool> =
            tools_of(baseline)?.into_iter().map(|tool| (tool.name.clone(), tool)).collect();
        let mut tool_fields: IndexMap<Value, Vec<String>> = IndexMap::new();
        let mut new_tools = Vec::new();
        for tool in tools_of(winner)? {
            let Some(old) = old_tools.get(&tool.name).filter(|old| old.kind == tool.kind) else {
                new_tools.push(tool);
                continue;
            };
            let mut changed = Map::new();
            if tool.allowed_callers != old.allowed_callers {
                let callers = tool.allowed_callers.as_ref().map_or(json!(["direct"]), |callers| json!(callers));
                changed.insert("allowed_callers".into(), callers);
            }
            if tool.is_deferred() != old.is_deferred() {
                changed.insert("defer_loading".into(), tool.is_deferred().into());
            }
            old_tools.swap_remove(&tool.name);
            if !changed.is_empty() {
                tool_fields.entry(changed.into()).or_default().push(tool.name);
            }
        }
        Some(Self {
            fields,
            dropped_fields: before.fields.keys().filter(|name| !after.fields.contains_key(*name)).cloned().collect(),
            tool_fields: tool_fields.into_iter().collect(),
            new_tools,
            dropped_tools: old_tools.into_keys().collect(),
            prefix_marker: after.prefix_marker.clone(),
            betas: after.betas.clone(),
        })
    }
}

pub fn tools_of(arm: &ArmSetup) -> Option<Vec<OfferedTool>> {
    let tools = Vec::<OfferedTool>::deserialize(&arm.tools).ok()?;
    Some(tools.into_iter().map(|tool| OfferedTool { cache_control: None, ..tool }).collect())
}

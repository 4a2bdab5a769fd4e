//! An arm as a scenario's file would spell it.

use serde_json::{Map, Value, json};

use crate::scenario::Arm;

/// Every key that the arm sets. The model and the cache are spelled out, since the file may set others.
pub fn keys(arm: &Arm) -> Map<String, Value> {
    let keys = [
        ("mode", json!(arm.mode)),
        ("model", json!(arm.model)),
        ("cache", json!(arm.sets_cache.then_some(arm.cache))),
        ("cache_ttl", json!(arm.cache_ttl)),
        ("tool_search", json!(arm.tool_search)),
        ("clear_results", json!(arm.clear_results)),
        ("callers", json!(arm.callers)),
        ("effort", json!(arm.effort)),
        ("thinking", json!(arm.thinking)),
        ("parallel", json!((!arm.parallel).then_some(false))),
        ("code_execution", json!(arm.code_execution)),
        ("tool_choice", json!(arm.tool_choice)),
        ("request", json!(arm.request)),
        ("betas", json!(arm.betas)),
    ];
    let unset = [Value::Null, json!({}), json!([])];
    keys.into_iter().filter(|(_, value)| !unset.contains(value)).map(|(key, value)| (key.to_owned(), value)).collect()
}

pub fn yaml(arms: [&Arm; 2]) -> String {
    let arms: Map<String, Value> = arms.iter().map(|arm| (arm.name.clone(), keys(arm).into())).collect();
    serde_saphyr::to_string(&json!({ "arms": arms })).expect("JSON can be written as YAML")
}

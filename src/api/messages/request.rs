//! A request of `POST /v1/messages`. A field that is not named here is carried through unchanged.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::text::Text;
use super::tool_types::OLD_CODE_TOOL;

/// Everything in a request but `messages` and `container`. Fixtures depend on the order of the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<bool>,
    /// A string, or a list of text blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "list_or_null")]
    pub tools: Vec<OfferedTool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_config: Option<OutputConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_control: Option<Value>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

fn list_or_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<OfferedTool>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// One entry of `tools`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OfferedTool {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Empty for a toolset, which has no name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The description and the schema, or a built-in tool's options.
    #[serde(flatten)]
    pub other: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed_callers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defer_loading: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_control: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolChoice {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disable_parallel_tool_use: Option<bool>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thinking {
    #[serde(rename = "type", default)]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_tokens: Option<u64>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Settings {
    /// The betas that these settings need.
    pub fn betas(&self) -> Vec<&'static str> {
        let mut callers = self.tools.iter().flat_map(|tool| tool.allowed_callers.iter().flatten());
        let mut betas = Vec::new();
        if callers.any(|caller| caller == OLD_CODE_TOOL) {
            betas.push("advanced-tool-use-2025-11-20");
        }
        let edits = self.other.get("context_management").and_then(|management| management["edits"].as_array());
        if edits.into_iter().flatten().any(|edit| edit["type"].as_str().is_some_and(|kind| kind.starts_with("clear_")))
        {
            betas.push("context-management-2025-06-27");
        }
        betas
    }

    /// These settings with other fields laid over them. Objects are merged, and null removes a field.
    pub fn patched(&self, patch: &Map<String, Value>) -> serde_json::Result<Self> {
        fn merge(target: &mut Value, patch: &Map<String, Value>) {
            if !target.is_object() {
                *target = Map::new().into();
            }
            for (key, value) in patch {
                match value {
                    Value::Null => _ = target.as_object_mut().and_then(|fields| fields.shift_remove(key)),
                    Value::Object(inner) => merge(&mut target[key], inner),
                    other => target[key] = other.clone(),
                }
            }
        }
        let mut fields = self.to_value();
        merge(&mut fields, patch);
        serde_json::from_value(fields)
    }

    /// The type of the code execution tool, if it is offered.
    pub fn code_tool(&self) -> Option<&str> {
        self.tools.iter().map(OfferedTool::kind).find(|kind| super::is_code_execution(kind))
    }

    pub fn effort(&self) -> Option<&str> {
        self.output_config.as_ref()?.effort.as_deref()
    }

    pub fn thinking_budget(&self) -> u64 {
        self.thinking.as_ref().and_then(|thinking| thinking.budget_tokens).unwrap_or(0)
    }

    /// The `type` of its `tool_choice`.
    pub fn choice(&self) -> &str {
        self.tool_choice.as_ref().map_or("auto", |choice| &choice.kind)
    }

    /// Whether the model must call a tool.
    pub fn forces_a_call(&self) -> bool {
        matches!(self.choice(), "any" | "tool")
    }

    /// The tool that the model must call, if it has no choice.
    pub fn forced_tool(&self) -> Option<&str> {
        self.tool_choice.as_ref().filter(|choice| choice.kind == "tool")?.name.as_deref()
    }

    /// Whether a cache marker stands on a tool or in the system prompt.
    pub fn marks_prefix(&self) -> bool {
        let mut system = self.system.iter().filter_map(Value::as_array).flatten();
        self.tools.iter().any(|tool| tool.cache_control.is_some())
            || system.any(|block| block["cache_control"].is_object())
    }

    /// Whether one response may hold several calls.
    pub fn allows_parallel_calls(&self) -> bool {
        self.tool_choice.as_ref().is_none_or(|choice| choice.disable_parallel_tool_use != Some(true))
    }

    /// As the token estimator reads a request.
    pub fn to_value(&self) -> Value {
        serde_json::json!(self)
    }
}

impl OfferedTool {
    /// One of the API's own tools, with no options.
    pub fn built_in(kind: &str, name: &str) -> Self {
        Self { kind: Some(kind.to_owned()), name: name.to_owned(), ..Self::default() }
    }

    /// Its `type`, which is `custom` for a tool of the client's own.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("custom")
    }

    /// One of [`Self::other`], or null.
    pub fn field(&self, name: &str) -> &Value {
        self.other.get(name).unwrap_or(&Value::Null)
    }

    /// Whether the client answers its calls, and not the API.
    pub fn is_run_by_client(&self) -> bool {
        ["custom", "bash_", "text_editor_", "memory_", "computer_"].iter().any(|start| self.kind().starts_with(start))
    }

    pub fn is_deferred(&self) -> bool {
        self.defer_loading == Some(true)
    }

    /// Whether `allowed_callers` names the container.
    pub fn is_callable_from_code(&self) -> bool {
        self.allowed_callers.iter().flatten().any(|caller| super::is_code_execution(caller))
    }

    pub fn is_callable_directly(&self) -> bool {
        !self.is_callable_from_code() || self.allowed_callers.iter().flatten().any(|caller| caller == "direct")
    }
}

/// Settings beside their JSON, for any number of requests. Neither is made twice, and cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct SharedSettings {
    json: Text,
    typed: Arc<OnceLock<Settings>>,
}

impl SharedSettings {
    pub fn json(&self) -> &Text {
        &self.json
    }
}

impl From<Settings> for SharedSettings {
    fn from(settings: Settings) -> Self {
        let json = serde_json::to_string(&settings).expect("our types have string keys");
        Self { json: json.into(), typed: Arc::new(settings.into()) }
    }
}

/// Stored JSON keeps its bytes, and is read when a field is first wanted.
impl From<Text> for SharedSettings {
    fn from(json: Text) -> Self {
        Self { json, typed: Arc::default() }
    }
}

impl Deref for SharedSettings {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        self.typed.get_or_init(|| serde_json::from_str(&self.json).unwrap_or_default())
    }
}

impl Serialize for SharedSettings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SharedSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer).map(Self::from)
    }
}

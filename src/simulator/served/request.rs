//! A request body, read no deeper than it has to be.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::api::limits::LARGEST_REQUEST;
use crate::api::{self, ApiError, Caller, Settings};
use crate::cost::cache::{Marker, chain};
use crate::simulator::engine::estimate::Engine;
use crate::simulator::engine::preamble::{Preamble, digest};

#[derive(Deserialize)]
pub(super) struct RequestBody<'a> {
    pub model: String,
    pub max_tokens: Option<u64>,
    #[serde(borrow, default)]
    pub messages: Vec<&'a RawValue>,
    pub system: Option<&'a RawValue>,
    pub tools: Option<&'a RawValue>,
    pub tool_choice: Option<&'a RawValue>,
    pub thinking: Option<&'a RawValue>,
    pub output_config: Option<&'a RawValue>,
    cache_control: Option<&'a RawValue>,
    context_management: Option<&'a RawValue>,
    service_tier: Option<&'a RawValue>,
    speed: Option<&'a RawValue>,
    inference_geo: Option<&'a RawValue>,
    #[serde(default)]
    container: Value,
}

pub(super) fn reject<T>(message: impl Into<String>) -> Result<T, ApiError> {
    Err(ApiError::invalid(message))
}

/// Refuses the settings that the API would.
pub fn check_settings(engine: &Engine, settings: &Settings) -> Result<(), ApiError> {
    let model = engine.book().model(&settings.model).cloned().unwrap_or_default();
    match api::rejections(settings, &model.abilities()).into_iter().next() {
        Some(rejection) => reject(rejection.message),
        None if settings.max_tokens.is_none() => reject("max_tokens: Field required"),
        None => Ok(()),
    }
}

pub(super) fn check_size(body: &[u8]) -> Result<(), ApiError> {
    match body.len() {
        ..=LARGEST_REQUEST => Ok(()),
        size => Err(ApiError::new("request_too_large", format!("the request has {size} bytes; the limit is 32 MB"))),
    }
}

/// Reads JSON, with the 400 that the API gives for a wrong shape.
pub(super) fn read<'a, T: Deserialize<'a>>(place: &str, json: &'a [u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json).map_err(|error| ApiError::invalid(format!("{place}: {error}")))
}

impl<'a> RequestBody<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, ApiError> {
        read("the request body is not valid", body)
    }

    /// Its settings, counted. Each distinct set is read and checked once.
    pub fn preamble(&self, engine: &Engine) -> Result<Arc<Preamble>, ApiError> {
        let fields = [
            ("system", self.system),
            ("tools", self.tools),
            ("tool_choice", self.tool_choice),
            ("thinking", self.thinking),
            ("output_config", self.output_config),
            ("cache_control", self.cache_control),
            ("context_management", self.context_management),
            ("service_tier", self.service_tier),
            ("speed", self.speed),
            ("inference_geo", self.inference_geo),
        ];
        let mut key = digest(&(&self.model, self.max_tokens));
        for (_, field) in fields {
            key = chain(key, xxh3_128(field.map_or("", RawValue::get).as_bytes()));
        }
        engine.remembered(key, || {
            let given = api::raw(&indexmap::IndexMap::from(fields));
            let given = read("the request body is not valid", given.get().as_bytes())?;
            let settings = Settings { model: self.model.clone(), max_tokens: self.max_tokens, ..given };
            check_settings(engine, &settings)?;
            Ok(settings)
        })
    }

    pub fn container(&self) -> Option<&str> {
        self.container.as_str().or(self.container["id"].as_str())
    }
}

/// One message's role and blocks.
pub(super) fn message<'a>(place: &str, json: &'a RawValue) -> Result<(String, Vec<PromptBlock<'a>>), ApiError> {
    #[derive(Deserialize)]
    struct Message<'a> {
        role: String,
        #[serde(borrow)]
        content: &'a RawValue,
    }
    let message: Message = read(place, json.get().as_bytes())?;
    Ok((message.role, PromptBlock::list(place, message.content)?))
}

/// A content block of a prompt.
#[derive(Default, Deserialize)]
pub(super) struct PromptBlock<'a> {
    #[serde(skip)]
    json: Option<&'a str>,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub tool_use_id: String,
    pub caller: Option<Caller>,
    pub cache_control: Option<Marker>,
    pub text: Option<String>,
    pub signature: Option<String>,
    pub status: Option<String>,
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
}

impl<'a> PromptBlock<'a> {
    pub fn parse(place: &str, json: &'a str) -> Result<Self, ApiError> {
        Ok(Self { json: Some(json), ..read(place, json.as_bytes())? })
    }

    /// Content, which is a string or a list of blocks.
    pub fn list(place: &str, content: &'a RawValue) -> Result<Vec<Self>, ApiError> {
        let json = content.get();
        if json.starts_with('"') {
            return Ok(vec![Self { kind: "text".into(), text: read(place, json.as_bytes())?, ..Self::default() }]);
        }
        let blocks: Vec<&RawValue> = read(place, json.as_bytes())?;
        blocks.into_iter().map(|block| Self::parse(place, block.get())).collect()
    }

    pub fn value(&self) -> Value {
        let plain = || json!({ "type": "text", "text": self.text });
        self.json.map_or_else(plain, |json| serde_json::from_str(json).unwrap_or_default())
    }

    /// The id of the script that made this call, if code made it.
    pub fn script(&self) -> Option<&str> {
        self.caller.as_ref()?.script()
    }

    /// Identifies what the model reads of it: not ids, markers, or the order of keys.
    pub fn digest(&self) -> u128 {
        if let Some(content) = self.content.filter(|_| self.kind == "tool_result") {
            return xxh3_128(content.get().as_bytes());
        }
        let mut value = self.value();
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, field| !field.is_null() && !["id", "tool_use_id", "cache_control"].contains(&&**key));
        }
        value.sort_all_objects();
        xxh3_128(value.to_string().as_bytes())
    }
}

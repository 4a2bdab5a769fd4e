//! A request body, read no deeper than it has to be.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::api::limits::LARGEST_REQUEST;
use crate::api::{self, ApiError, Block, Caller, Settings};
use crate::cost::cache::{Marker, chain};
use crate::simulator::engine::estimate::Engine;
use crate::simulator::engine::preamble::{Preamble, digest};

#[derive(Deserialize)]
pub(super) struct RequestBody<'a> {
    pub model: String,
    pub max_tokens: Option<u64>,
    #[serde(borrow, default)]
    pub messages: Vec<PromptMessage<'a>>,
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

#[derive(Deserialize)]
pub(super) struct PromptMessage<'a> {
    pub role: String,
    #[serde(borrow, deserialize_with = "blocks")]
    pub content: Vec<PromptBlock<'a>>,
}

/// Reads content, which is a string or a list of blocks.
fn blocks<'de: 'a, 'a, D: Deserializer<'de>>(content: D) -> Result<Vec<PromptBlock<'a>>, D::Error> {
    struct Content;
    impl<'de> Visitor<'de> for Content {
        type Value = Vec<PromptBlock<'de>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string or a list of blocks")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(vec![PromptBlock { kind: "text".into(), text: Some(text.into()), ..PromptBlock::default() }])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(blocks))
        }
    }
    content.deserialize_any(Content)
}

/// A content block of a prompt. Its fields stay raw, so a long result is stepped over once.
#[derive(Default)]
pub(super) struct PromptBlock<'a> {
    /// None for a message's plain string.
    fields: BTreeMap<String, &'a RawValue>,
    digest: OnceCell<u128>,
    pub kind: String,
    pub id: String,
    pub name: String,
    pub tool_use_id: String,
    pub caller: Option<Caller>,
    pub cache_control: Option<Marker>,
    pub text: Option<String>,
    pub signature: Option<String>,
    pub status: Option<String>,
}

impl<'de: 'a, 'a> Deserialize<'de> for PromptBlock<'a> {
    fn deserialize<D: Deserializer<'de>>(block: D) -> Result<Self, D::Error> {
        Self::of(BTreeMap::deserialize(block)?).map_err(D::Error::custom)
    }
}

impl<'a> PromptBlock<'a> {
    fn of(fields: BTreeMap<String, &'a RawValue>) -> serde_json::Result<Self> {
        let json = |name: &str| fields.get(name).map_or("null", |field| field.get());
        let string = |name: &str| serde_json::from_str::<Option<String>>(json(name));
        Ok(Self {
            kind: string("type")?.ok_or_else(|| Error::missing_field("type"))?,
            id: string("id")?.unwrap_or_default(),
            name: string("name")?.unwrap_or_default(),
            tool_use_id: string("tool_use_id")?.unwrap_or_default(),
            caller: serde_json::from_str(json("caller"))?,
            cache_control: serde_json::from_str(json("cache_control"))?,
            text: string("text")?,
            signature: string("signature")?,
            status: string("status")?,
            digest: OnceCell::new(),
            fields,
        })
    }

    /// A block that the simulator wrote.
    pub fn own(block: &'a Block) -> Self {
        serde_json::from_str(block.json()).expect("the simulator writes valid blocks")
    }

    /// The blocks of its `content`; none if that is a string.
    pub fn inner(&self) -> Result<Vec<Self>, ApiError> {
        let list = self.fields.get("content").filter(|content| !content.get().starts_with('"'));
        let blocks: Option<Vec<Self>> = read("content", list.map_or("null", |list| list.get()).as_bytes())?;
        Ok(blocks.unwrap_or_default())
    }

    pub fn value(&self) -> Value {
        if self.fields.is_empty() {
            return json!({ "type": "text", "text": self.text });
        }
        let parsed = |field: &RawValue| serde_json::from_str(field.get()).unwrap_or(Value::Null);
        self.fields.iter().map(|(name, field)| (name, parsed(field))).collect()
    }

    /// The id of the script that made this call, if code made it.
    pub fn script(&self) -> Option<&str> {
        self.caller.as_ref()?.script()
    }

    /// Identifies what the model reads of it: not ids, markers, or the order of keys.
    pub fn digest(&self) -> u128 {
        *self.digest.get_or_init(|| {
            if let Some(content) = self.fields.get("content").filter(|_| self.kind == "tool_result") {
                return xxh3_128(content.get().as_bytes());
            }
            let mut value = self.value();
            if let Some(fields) = value.as_object_mut() {
                fields
                    .retain(|key, field| !field.is_null() && !["id", "tool_use_id", "cache_control"].contains(&&**key));
            }
            value.sort_all_objects();
            digest(&value)
        })
    }
}

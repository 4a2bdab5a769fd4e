//! One content block: its raw JSON, and the few fields that the protocol turns on.

use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::is_code_execution;
use super::raw::{Borrowed, BorrowedFields, Raw, raw};

/// A content block. It serialises to the bytes that it was read from.
#[derive(Clone, Debug)]
pub struct Block {
    raw: Raw,
    head: Head,
}

#[derive(Clone, Debug, Deserialize)]
struct Head {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    name: Option<String>,
    tool_use_id: Option<String>,
    caller: Option<Caller>,
    /// What another provider sent, if this block is a translation.
    item: Option<IgnoredAny>,
}

/// Who made a call.
#[derive(Clone, Debug, Deserialize)]
pub struct Caller {
    /// `direct`, or a code execution version.
    #[serde(rename = "type")]
    pub kind: String,
    /// The script that made the call.
    pub tool_id: Option<String>,
}

impl Caller {
    /// The id of the script, if the caller is one.
    pub fn script(&self) -> Option<&str> {
        is_code_execution(&self.kind).then(|| self.tool_id.as_deref().unwrap_or_default())
    }
}

impl Block {
    /// Reads a block, which must be an object with a `type`.
    pub fn parse(raw: Raw) -> serde_json::Result<Self> {
        Ok(Self { head: serde_json::from_str(raw.get())?, raw })
    }

    /// Builds a block from a value of our own making.
    ///
    /// # Panics
    /// If the value is not an object with a `type`.
    pub fn of(value: &impl Serialize) -> Self {
        Self::parse(raw(value)).expect("a block has a type")
    }

    /// The block's JSON.
    pub fn json(&self) -> &str {
        self.raw.get()
    }

    /// Its `type`.
    pub fn kind(&self) -> &str {
        &self.head.kind
    }

    /// A call's id, or an empty string.
    pub fn id(&self) -> &str {
        self.head.id.as_deref().unwrap_or_default()
    }

    /// A call's tool, or an empty string.
    pub fn name(&self) -> &str {
        self.head.name.as_deref().unwrap_or_default()
    }

    /// The call that a result answers.
    pub fn tool_use_id(&self) -> Option<&str> {
        self.head.tool_use_id.as_deref()
    }

    /// The id of the script that made this call, if code made it. No `caller` means direct.
    pub fn script(&self) -> Option<&str> {
        self.head.caller.as_ref()?.script()
    }

    /// Whether the client must answer this block.
    pub fn is_client_call(&self) -> bool {
        self.kind() == "tool_use"
    }

    /// Whether this is the result of any tool.
    pub fn is_result(&self) -> bool {
        self.kind().ends_with("_result")
    }

    /// Whether this starts something in the container: Python, bash or the editor.
    pub fn starts_code(&self) -> bool {
        self.kind() == "server_tool_use" && self.name().ends_with("code_execution")
    }

    /// Whether this is what something in the container returned.
    pub fn ends_code(&self) -> bool {
        self.kind().ends_with("code_execution_tool_result")
    }

    /// The ids of the files that this result says the container produced.
    pub fn produced_files(&self) -> Vec<String> {
        let content = if self.ends_code() { self.field("content") } else { None };
        let content: serde_json::Value = content.unwrap_or_default();
        let files = content["content"].as_array().into_iter().flatten();
        files.filter_map(|file| file["file_id"].as_str()).map(str::to_owned).collect()
    }

    /// Whether this is a text block with nothing to read, which models write but the API does not take back.
    pub fn is_blank_text(&self) -> bool {
        self.text().is_some_and(|text| text.trim().is_empty())
    }

    /// The block without the item that it was translated from, if it has one. Only that provider needs it back.
    pub fn without_item(&self) -> Option<Self> {
        self.head.item?;
        let mut fields: BorrowedFields = serde_json::from_str(self.json()).ok()?;
        fields.shift_remove(&Borrowed("item".into()));
        Self::parse(raw(&fields)).ok()
    }

    /// One field, unparsed.
    pub fn raw_field(&self, name: &str) -> Option<&RawValue> {
        let fields: BorrowedFields = serde_json::from_str(self.json()).ok()?;
        fields.into_iter().find(|(key, _)| key.0 == name).map(|(_, value)| value)
    }

    /// A call's arguments.
    pub fn input(&self) -> Raw {
        #[derive(Deserialize)]
        struct Call {
            input: Raw,
        }
        serde_json::from_str(self.json()).map_or_else(|_| raw(&serde_json::Map::new()), |Call { input }| input)
    }

    /// One field, if it is there and has this type.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw_field(name)?.get()).ok()
    }

    /// A text block's text.
    pub fn text(&self) -> Option<String> {
        (self.kind() == "text").then(|| self.field("text"))?
    }
}

impl Serialize for Block {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Block {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Raw::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

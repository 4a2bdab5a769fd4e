//! The server's side of a thread, in which a request carries only its new messages and names the response before them.

use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::error::ApiError;
use super::message::Message;
use super::raw::Fields;
use super::raw::{Raw, raw};

/// A server runs for days, so past this many bytes the older half of its threads expires. The SDKs then start anew.
const MOST_HELD: usize = 256 << 20;
/// What a thread keeps from the request that created it.
const KEPT_FIELDS: [&str; 2] = ["system", "tools"];

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thread {
    Create,
    Continue { previous_message_id: String },
}

#[derive(Clone, Default)]
struct History {
    fields: Arc<Fields>,
    /// Those of each request in turn, with its response.
    messages: Vec<Arc<[Raw]>>,
    /// What its last request added.
    bytes: usize,
}

/// The threads that a server holds, by the id of each response in them.
#[derive(Default)]
pub struct HeldThreads(Mutex<(IndexMap<String, History>, usize)>);

impl HeldThreads {
    /// Has `respond` answer a request, which it always sees with its whole history.
    pub fn answer(
        &self,
        body: &[u8],
        respond: impl Fn(&[u8]) -> Result<Message, ApiError>,
    ) -> Result<Message, ApiError> {
        let mut request: Fields = crate::util::json::parse(body).unwrap_or_default();
        let Some(thread) = request.shift_remove("thread").filter(|thread| thread.get() != "null") else {
            return respond(body);
        };
        let invalid = |field: &str, error| ApiError::invalid(format!("{field}: {error}"));
        let mut history = match serde_json::from_str(thread.get()).map_err(|error| invalid("thread", error))? {
            Thread::Create => {
                let kept = request.iter().filter(|(key, _)| KEPT_FIELDS.contains(&key.as_str()));
                let fields = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
                History { fields: Arc::new(fields), ..History::default() }
            }
            Thread::Continue { previous_message_id } => self.find(&previous_message_id)?,
        };
        let new = request.get("messages").map_or("[]", |messages| messages.get());
        let mut new: Vec<Raw> = serde_json::from_str(new).map_err(|error| invalid("messages", error))?;
        let all: Vec<&Raw> = history.messages.iter().flat_map(|earlier| earlier.iter()).chain(&new).collect();
        request.insert("messages".to_owned(), raw(&all));
        request.extend(Fields::clone(&history.fields));

        let response = respond(raw(&request).get().as_bytes())?;
        let reply = raw(&json!({ "role": "assistant", "content": response.content }));
        history.bytes = body.len() + reply.get().len();
        // The API gives empty responses but does not take them back.
        new.extend((!response.content.is_empty()).then_some(reply));
        history.messages.push(new.into());
        self.hold(response.id.clone(), history);
        Ok(response)
    }

    fn find(&self, id: &str) -> Result<History, ApiError> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.get(id).cloned().ok_or_else(|| ApiError {
            details: Some(json!({ "error_code": "thread_not_found" })),
            ..ApiError::new("not_found_error", format!("no thread holds the message {id}"))
        })
    }

    fn hold(&self, id: String, history: History) {
        let (threads, bytes) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *bytes += history.bytes;
        // A fixture's response keeps its id however often it is served.
        *bytes -= threads.insert(id, history).map_or(0, |replaced| replaced.bytes);
        if *bytes > MOST_HELD {
            *bytes -= threads.drain(..threads.len() / 2).map(|(_, expired)| expired.bytes).sum::<usize>();
        }
    }
}

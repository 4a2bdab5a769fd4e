//! The calls of one script, whether a solution or a model's.

use futures_util::{StreamExt, stream};

use super::limits::CALLS_AT_ONCE;
use crate::api::Text;
use crate::record::ToolCall;
use crate::util::files::MIB;

/// The trial keeps every result, even those that the script lets go.
const MOST_RESULT_BYTES: u64 = 256 * MIB;

#[derive(Default)]
pub(super) struct ScriptCalls {
    script: String,
    pub batches: Vec<Vec<ToolCall>>,
    calls: usize,
    result_bytes: u64,
}

impl ScriptCalls {
    /// For the script with this number in its trial.
    pub fn new(script: usize) -> Self {
        Self { script: format!("script_{script}"), ..Self::default() }
    }

    /// Makes a batch of calls, notes each under an id, and gives their results in order.
    pub async fn make(&mut self, calls: Vec<impl Future<Output = ToolCall>>) -> Result<Vec<Text>, String> {
        let batch = self.batches.push_mut(Vec::with_capacity(calls.len()));
        let mut answered = stream::iter(calls).buffered(CALLS_AT_ONCE);
        while let Some(call) = answered.next().await {
            self.calls += 1;
            self.result_bytes += call.answer.result.len() as u64;
            let id = format!("{}_call_{}", self.script, self.calls);
            batch.push(ToolCall { id, script: Some(self.script.clone()), ..call });
            if self.result_bytes > MOST_RESULT_BYTES {
                return Err(format!("its calls returned more than {} MiB", MOST_RESULT_BYTES / MIB));
            }
        }
        Ok(batch.iter().map(|call| call.answer.result.clone()).collect())
    }
}

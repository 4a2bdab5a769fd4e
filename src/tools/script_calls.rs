//! The calls of one script, whether a solution or a model's.

use futures_util::{StreamExt, stream};

use super::limits::CALLS_AT_ONCE;
use super::sandbox::{Call, PythonError, ScriptState, Scripts};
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

    /// Runs the script to its end, and gives its output and its error. `Err` says why it was stopped.
    pub async fn run<F: Future<Output = ToolCall>>(
        &mut self,
        scripts: &mut Scripts,
        code: &str,
        mut answer: impl FnMut(Call) -> F,
    ) -> Result<(String, Option<PythonError>), String> {
        let mut state = scripts.start(code).await?;
        loop {
            let calls = match state {
                ScriptState::Waiting(calls) => calls.into_iter().map(&mut answer).collect(),
                ScriptState::Done { stdout, error } => return Ok((stdout, error)),
            };
            state = scripts.resume(self.make(calls).await?).await?;
        }
    }

    /// Makes a batch of calls, notes each under an id, and gives their results in order.
    async fn make(&mut self, calls: Vec<impl Future<Output = ToolCall>>) -> Result<Vec<Text>, String> {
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

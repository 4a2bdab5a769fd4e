//! The one tool loop. It plays a trial against the API, a replay or the simulator alike.

mod halt;
pub mod request;

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use serde_json::json;

pub use halt::Interrupt;

use crate::api::{self, Block, Client, Failure, Message, Raw, Received, Remedy, Route};
use crate::cost::meter::count_passes;
use crate::record::conversation::{Conversation, container_for};
use crate::record::{Answer, Ending, Exchange, FailedAttempt, Timing, ToolCall, Trial};
use crate::tools::CALLS_AT_ONCE;

const LARGEST_REQUEST: usize = 32_000_000;

/// What differs between a live run, a replay and a simulation, besides the base URL.
pub trait Backend {
    /// Money set aside for one attempt.
    type Hold;

    /// Answers a call in the response to request number `request`, from 0.
    fn answer(&self, request: usize, call: &Block) -> impl Future<Output = Answer>;

    /// Lets the trial's next request go, once it may, or says why it never will.
    fn admit(&self, trial: &Trial) -> impl Future<Output = Result<Self::Hold, String>>;

    /// Accounts for an attempt that `admit` let go.
    fn settle(&self, _hold: Self::Hold, _outcome: Result<&Message, &FailedAttempt>) {}
}

/// Where and how far a trial is played.
pub struct Stage<'a> {
    pub client: &'a Client,
    pub route: Route,
    pub interrupt: &'a Interrupt,
    pub max_passes: u32,
    pub max_requests: u32,
}

/// Why a trial is void.
#[derive(Clone, Debug)]
pub enum Stop {
    Interrupted,
    NotAdmitted(String),
    Api(Failure),
}

/// Plays the turns into a trial that has sent nothing yet. Whatever happens, the trial holds all that was paid for.
pub async fn play(trial: &mut Trial, turns: Vec<Raw>, stage: &Stage<'_>, backend: &impl Backend) -> Result<(), Stop> {
    let conversation = Conversation::new(trial);
    let mut player = Player { trial, stage, backend, conversation, began: Instant::now(), passes: 0 };
    let outcome = player.all_turns(turns).await;
    trial.ending = match &outcome {
        Ok(ending) => ending.clone(),
        Err(Stop::Interrupted) => Ending::Void("the run was interrupted".to_owned()),
        Err(Stop::NotAdmitted(reason)) => Ending::Void(reason.clone()),
        Err(Stop::Api(failure)) => Ending::Void(failure.reason.clone()),
    };
    // A run keeps every trial until it ends.
    trial.exchanges.shrink_to_fit();
    trial.exchanges.iter_mut().for_each(|exchange| exchange.calls.shrink_to_fit());
    outcome.map(drop)
}

struct Player<'a, B> {
    trial: &'a mut Trial,
    stage: &'a Stage<'a>,
    backend: &'a B,
    conversation: Conversation,
    began: Instant,
    passes: u32,
}

/// What a response asks of the loop.
enum Next {
    AnswerCalls,
    Resend,
    EndTurn,
    Fail(String),
}

impl<B: Backend> Player<'_, B> {
    async fn all_turns(&mut self, turns: Vec<Raw>) -> Result<Ending, Stop> {
        for (turn, prompt) in turns.into_iter().enumerate() {
            if let Some(cap) = self.cap_reached() {
                return Ok(cap);
            }
            self.trial.prompts.push(prompt);
            match self.one_turn(turn).await? {
                Ending::Answered => {}
                ending => return Ok(ending),
            }
        }
        Ok(Ending::Answered)
    }

    async fn one_turn(&mut self, turn: usize) -> Result<Ending, Stop> {
        loop {
            let index = self.trial.exchanges.len();
            if self.conversation.length(self.trial, index) > LARGEST_REQUEST {
                return Ok(Ending::Infeasible("the request passes the API's limit of 32 MB".to_owned()));
            }
            let received = match self.send(index).await {
                Err(Stop::Api(failure)) if failure.remedy == Remedy::TooLarge => {
                    return Ok(Ending::Infeasible(failure.error.map_or(failure.reason, |error| error.message)));
                }
                other => other?,
            };
            let next = next_step(&received.message);
            self.passes += count_passes(&received.message);
            let timing = Timing {
                first_token_us: Some(micros(received.first_token)),
                ..self.timing(received.started, received.duration)
            };
            let container = container_for(self.trial, index).map(str::to_owned);
            self.trial.exchanges.push(Exchange {
                turn,
                container,
                timing,
                response: received.message,
                calls: Vec::new(),
            });
            match (next, self.cap_reached()) {
                // A priming request has done its job once it is billed.
                _ if self.trial.key.task.is_none() => return Ok(Ending::Answered),
                (Next::EndTurn, _) => return Ok(Ending::Answered),
                (Next::Fail(reason), _) => return Ok(Ending::Failed(reason)),
                (_, Some(cap)) => return Ok(cap),
                (Next::Resend, None) => {}
                (Next::AnswerCalls, None) => {
                    let calls = self.stage.interrupt.or(self.answer_calls(index)).await.ok_or(Stop::Interrupted)?;
                    self.trial.exchanges[index].calls = calls;
                }
            }
        }
    }

    fn cap_reached(&self) -> Option<Ending> {
        let Stage { max_passes, max_requests, .. } = *self.stage;
        let unfinished = |cap: u32, name: &str| {
            Ending::Failed(format!("it had not finished at the cap of {cap} {name} (max_{name})"))
        };
        if self.passes >= max_passes {
            return Some(unfinished(max_passes, "passes"));
        }
        (self.trial.exchanges.len() >= max_requests as usize).then(|| unfinished(max_requests, "requests"))
    }

    /// Sends one request, as often as it takes. Only the attempt that succeeds is timed.
    async fn send(&mut self, index: usize) -> Result<Received, Stop> {
        let Stage { client, route, interrupt, .. } = self.stage;
        let mut retry = 0;
        loop {
            let admitted = interrupt.or(async {
                client.wait_for_room(route).await;
                self.backend.admit(self.trial).await
            });
            let hold = admitted.await.ok_or(Stop::Interrupted)?.map_err(Stop::NotAdmitted)?;
            let failure = match interrupt.or(client.send(route, self.conversation.request(self.trial, index))).await {
                Some(Ok(received)) => {
                    self.backend.settle(hold, Ok(&received.message));
                    return Ok(received);
                }
                Some(Err(failure)) => Some(failure),
                None => None,
            };
            let attempt = match &failure {
                Some(failure) => FailedAttempt { reason: failure.reason.clone(), may_be_billed: failure.may_be_billed },
                None => FailedAttempt { reason: "abandoned on interrupt".to_owned(), may_be_billed: true },
            };
            self.backend.settle(hold, Err(&attempt));
            self.trial.failed_attempts.push(attempt);
            let failure = failure.ok_or(Stop::Interrupted)?;
            let wait = failure.wait_before(retry).ok_or(Stop::Api(failure))?;
            interrupt.or(tokio::time::sleep(wait)).await.ok_or(Stop::Interrupted)?;
            retry += 1;
        }
    }

    async fn answer_calls(&self, index: usize) -> Vec<ToolCall> {
        let calls: Vec<&Block> = self.trial.exchanges[index].response.client_calls().collect();
        let answers = futures_util::stream::iter(0..calls.len()).map(|position| {
            let call = calls[position];
            async move {
                let started = Instant::now();
                let answer = self.backend.answer(index, call).await;
                ToolCall {
                    id: call.id().to_owned(),
                    name: call.name().to_owned(),
                    input: input_of(call),
                    script: call.script().map(str::to_owned),
                    timing: self.timing(started, started.elapsed()),
                    answer,
                }
            }
        });
        answers.buffered(CALLS_AT_ONCE).collect().await
    }

    fn timing(&self, started: Instant, duration: Duration) -> Timing {
        Timing { start_us: micros(started - self.began), first_token_us: None, duration_us: micros(duration) }
    }
}

/// A call's arguments.
pub fn input_of(call: &Block) -> Raw {
    call.raw_field("input").map_or_else(|| api::raw(&json!({})), ToOwned::to_owned)
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

fn next_step(response: &Message) -> Next {
    let fail = |reason: &str| Next::Fail(reason.to_owned());
    match response.stop_reason.as_deref().unwrap_or_default() {
        "tool_use" | "end_turn" | "" if response.client_calls().next().is_some() => Next::AnswerCalls,
        "end_turn" | "stop_sequence" => Next::EndTurn,
        // Resending would repeat the very same request.
        "pause_turn" | "tool_use" if response.content.is_empty() => {
            fail("the response stopped with nothing to go on from")
        }
        "pause_turn" | "compaction" | "server_timeout" | "tool_use" if !response.content.is_empty() => Next::Resend,
        "max_tokens" => fail("the response was cut off at max_tokens"),
        "model_context_window_exceeded" => fail("the response was cut off at the end of the context window"),
        "refusal" => fail("the model refused"),
        "schema_enforcement_failed" => fail("the API could not make the response follow a strict schema"),
        other => {
            Next::Fail(format!("the response has the unknown stop reason `{}`", crate::util::files::clip(other, 60)))
        }
    }
}

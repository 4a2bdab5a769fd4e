//! One request, within the budget and as often as it takes.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;

use super::interrupt::Interrupt;
use crate::api::{Block, Client, Failure, Message, Received, Retries, Route, SharedSettings};
use crate::record::conversation::container_for;
use crate::record::{Answer, Ending, FailedAttempt, Trial};

/// What differs between a live run, a replay and a simulation, besides the base URL.
pub trait Host: Sync {
    /// Whether the server remembers the trial's messages, so that each request need hold only the new ones.
    fn keeps_history(&self) -> bool {
        false
    }

    /// Answers a call, which has these arguments, in the response to request number `request`, from 0.
    fn answer<'a>(&'a self, request: usize, call: &'a Block, input: &'a RawValue) -> BoxFuture<'a, Answer>;

    /// Lets the trial's next request go, once it may, or says why it never will. A free one may go at once.
    fn admit<'a>(&'a self, _next: &'a NextRequest) -> BoxFuture<'a, Result<Settle<'a>, String>> {
        Box::pin(async { Ok(Box::new(|_: Result<&Message, &FailedAttempt>| ()) as Settle) })
    }
}

/// Accounts for an attempt that was let go.
pub type Settle<'a> = Box<dyn FnOnce(Result<&Message, &FailedAttempt>) + Send + 'a>;

/// Why a trial is void.
#[derive(Clone, Debug)]
pub enum Stop {
    Interrupted,
    NotAdmitted(String),
    Api(Failure),
}

impl Stop {
    pub fn ending(&self) -> Ending {
        Ending::Void(match self {
            Self::Interrupted => "the run was interrupted".to_owned(),
            Self::NotAdmitted(reason) => reason.clone(),
            Self::Api(failure) => failure.reason.clone(),
        })
    }
}

/// What is known of a request's size before it is sent.
pub struct NextRequest<'a> {
    pub settings: &'a SharedSettings,
    /// The tokens of the conversation's last prompt and response; `None` if the model has not run yet.
    pub known_tokens: Option<u64>,
    /// What the model has to read besides those.
    pub new_bytes: usize,
    pub has_container: bool,
}

impl<'a> NextRequest<'a> {
    /// The request that follows a trial's exchanges.
    pub fn of(trial: &'a Trial) -> Self {
        let last_sampled = trial.exchanges.iter().rposition(|exchange| exchange.response.usage.prompt() > 0);
        let last = last_sampled.map(|index| &trial.exchanges[index]);
        let calls = trial.exchanges[last_sampled.unwrap_or(0)..].iter().flat_map(|exchange| &exchange.calls);
        let results = calls.filter(|call| call.script.is_none()).map(|call| call.answer.result.len() + 100);
        let prompts = trial.prompts.iter().skip(last.map_or(0, |last| last.turn + 1));
        Self {
            settings: &trial.settings,
            known_tokens: last.map(|last| {
                last.response.usage.prompt().saturating_add(last.response.usage.output_tokens.unwrap_or(0))
            }),
            new_bytes: results.chain(prompts.map(|prompt| prompt.get().len())).sum(),
            has_container: container_for(trial, trial.exchanges.len()).is_some(),
        }
    }
}

/// Where a trial's requests go.
pub struct Sender<'a> {
    pub client: &'a Client,
    pub route: Route,
    pub interrupt: &'a Interrupt,
}

impl Sender<'_> {
    /// Only the attempt that succeeds is timed. The others are added to `failed`.
    pub async fn send(
        &self,
        host: &dyn Host,
        next: &NextRequest<'_>,
        body: Bytes,
        failed: &mut Vec<FailedAttempt>,
    ) -> Result<Received, Stop> {
        let Self { client, route, interrupt } = self;
        let mut retries = Retries::default();
        loop {
            let admitted = interrupt.or(async {
                client.wait_for_room(route).await;
                host.admit(next).await
            });
            let settle = admitted.await.ok_or(Stop::Interrupted)?.map_err(Stop::NotAdmitted)?;
            let failure = match interrupt.or(client.send(route, body.clone())).await {
                Some(Ok(received)) => {
                    settle(Ok(&received.message));
                    return Ok(received);
                }
                Some(Err(failure)) => Some(failure),
                None => None,
            };
            let attempt = match &failure {
                Some(failure) => FailedAttempt {
                    reason: failure.reason.clone(),
                    may_be_billed: failure.may_be_billed,
                    reported: failure.reported.clone(),
                },
                None => {
                    FailedAttempt { reason: "abandoned on interrupt".to_owned(), may_be_billed: true, reported: None }
                }
            };
            settle(Err(&attempt));
            failed.push(attempt);
            let failure = failure.ok_or(Stop::Interrupted)?;
            let wait = retries.wait_after(&failure).ok_or(Stop::Api(failure))?;
            interrupt.or(tokio::time::sleep(wait)).await.ok_or(Stop::Interrupted)?;
        }
    }
}

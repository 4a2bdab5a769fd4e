//! Plays a trial's recorded responses to the user's program as it is today, whatever it now asks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::history::HistoryChange;
use crate::api::{ApiError, Block, Loopback, Message, Reply, Settings};
use crate::cost::catalog::PriceBook;
use crate::cost::tokens;
use crate::experiment::prepared::Prepared;
use crate::record::changes::conversation_of;
use crate::record::{Answer, Exchange, Handling, Origin, Trial, fixture};
use crate::runner::{Host, Stop};
use crate::tools::{Toolbox, misfit};
use crate::util::problem::{Problem, Result};

/// What the model is taken to write in answer to a request that was never recorded.
const UNRECORDED_OUTPUT_TOKENS: u64 = 50;

/// Hands out each recorded conversation's responses in their order.
struct Responder {
    recorded: Trial,
    book: Arc<PriceBook>,
    toolbox: Arc<Toolbox>,
    /// For each conversation, the indexes of its exchanges and how many have been served.
    conversations: BTreeMap<usize, (Vec<usize>, usize)>,
}

impl Responder {
    fn respond(&mut self, request: &Value) -> Option<Message> {
        let waiting = self.conversations.iter().filter(|(_, (exchanges, served))| *served < exchanges.len());
        let fits =
            waiting.filter_map(|(number, (exchanges, served))| Some((self.fit(request, exchanges, *served)?, *number)));
        let Some((_, number)) = fits.min_by_key(|(fit, _)| std::cmp::Reverse(*fit)) else {
            let usage = json!({"input_tokens": tokens::request(&self.book, request), "output_tokens": UNRECORDED_OUTPUT_TOKENS});
            let content = json!([{"type": "text", "text": "OK"}]);
            let message =
                json!({"model": request["model"], "content": content, "stop_reason": "end_turn", "usage": usage});
            return serde_json::from_str(&message.to_string()).ok();
        };
        let (exchanges, served) = self.conversations.get_mut(&number)?;
        let index = exchanges[*served];
        *served += 1;
        // Its id says which exchange it is, when it comes back in today's trial.
        let mut response = Message { id: index.to_string(), ..self.recorded.exchanges[index].response.clone() };
        let redactor = self.toolbox.redactor();
        if redactor.is_active() {
            // The program needs the real values behind the recorded stand-ins, and has shown them in its results.
            redactor.redact_value(&mut request.clone());
            for call in response.content.iter_mut().filter(|block| block.is_client_call()) {
                let mut restored: Value = serde_json::from_str(call.json()).ok()?;
                redactor.restore(&mut restored["input"]);
                *call = Block::of(&restored);
            }
        }
        Some(response)
    }

    /// How well a request suits a conversation's next response; `None` if it cannot belong there.
    fn fit(&self, request: &Value, exchanges: &[usize], served: usize) -> Option<u32> {
        let next = self.recorded.exchanges[exchanges[served]].request.as_ref()?;
        let messages = request["messages"].as_array()?;
        let blocks = |message: &Value| message["content"].as_array().cloned().unwrap_or_default();
        if next.settings.tools.is_empty() != request["tools"].as_array().is_none_or(Vec::is_empty) {
            return None;
        }
        if served > 0 {
            let last = &self.recorded.exchanges[exchanges[served - 1]].response;
            let said = blocks(messages.iter().rfind(|message| message["role"] == "assistant")?);
            let goes_on = last.client_calls().any(|call| said.iter().any(|block| block["id"] == call.id()));
            return Some(if goes_on { 8 } else { 4 });
        }
        let asked = messages.last()?;
        let texts: Vec<Value> =
            blocks(asked).iter().map(|block| block["text"].clone()).chain([asked["content"].clone()]).collect();
        let has_prompt = next
            .prompt
            .as_ref()
            .is_some_and(|prompt| texts.iter().filter_map(Value::as_str).any(|text| text.ends_with(&**prompt)));
        Some(2 * u32::from(has_prompt) + u32::from(next.settings.system.as_ref() == request.get("system")))
    }
}

/// The program answers its own calls, and nothing is paid for.
struct Free;

impl Host for Free {
    fn answer<'a>(&'a self, _: usize, _: &'a Block, _: &'a RawValue) -> BoxFuture<'a, Answer> {
        Box::pin(async { Answer::default() })
    }
}

impl Prepared<'_> {
    /// The trial with the requests and results of today's program. A conversation that it no longer has is left
    /// out, and a request that was never recorded is a new one. With it comes any change in its trimming.
    pub async fn program_today(&self, recorded: &Trial) -> Result<(Trial, Option<HistoryChange>)> {
        let mut conversations = BTreeMap::<_, (Vec<usize>, usize)>::new();
        for (index, exchange) in recorded.exchanges.iter().enumerate() {
            conversations.entry(conversation_of(exchange)).or_default().0.push(index);
        }
        let responder = Mutex::new(Responder {
            recorded: recorded.clone(),
            book: self.experiment.book.clone(),
            toolbox: self.toolbox.clone(),
            conversations,
        });
        let server = Loopback::start(0, move |_, body| {
            let request = crate::util::json::parse(body).unwrap_or_default();
            match responder.lock().expect("no holder panics").respond(&request) {
                Some(message) => Reply::message(&message, true),
                None => Reply::error(&ApiError::invalid("there is no response to this request")),
            }
        })
        .await?;
        let mut played = self.new_trial(recorded.key.clone(), Origin::Live, 0);
        match self.play(&mut played, &server.client()?, "", &Free).await {
            Ok(()) => {
                fixture::sanitise(&mut played, self.toolbox.secrets());
                fixture::redact(&mut played, self.toolbox.redactor());
                let history = match played.ending == recorded.ending {
                    true => HistoryChange::between(&self.experiment.book, recorded, &played),
                    false => None,
                };
                Ok((overlaid(recorded, played), history))
            }
            Err(Stop::NotAdmitted(reason)) => Err(self.scenario.problem("agent.command", reason)),
            Err(Stop::Api(failure)) => {
                Err(Problem::new(format!("the recorded responses could not be served: {failure}")))
            }
            Err(Stop::Interrupted) => Err(Problem::new("the run was interrupted")),
        }
    }
}

/// Markers on messages are no part of a request's settings. If a program has begun or ceased to place them, the side
/// that does gets the top-level marker, which caches the same, so that the change is seen and priced.
pub fn show_message_markers(recorded: &mut Trial, today: &mut Trial) {
    let marks = |trial: &Trial| trial.program.as_ref().is_some_and(|program| program.opening.marks_messages);
    let marking = match (marks(recorded), marks(today)) {
        (true, false) => recorded,
        (false, true) => today,
        _ => return,
    };
    for sent in marking.exchanges.iter_mut().filter_map(|exchange| exchange.request.as_mut()) {
        if !sent.settings.tools.is_empty() && sent.settings.cache_control.is_none() {
            sent.settings =
                Settings { cache_control: Some(json!({ "type": "ephemeral" })), ..Settings::clone(&sent.settings) }
                    .into();
        }
    }
}

/// The recorded exchanges in their own order, each with what the program sent and answered today.
fn overlaid(recorded: &Trial, played: Trial) -> Trial {
    let (mut served, mut new) = (BTreeMap::new(), Vec::new());
    for mut exchange in played.exchanges {
        if let Ok(index) = exchange.response.id.parse::<usize>() {
            served.insert(index, exchange);
        } else if let Some(request) = &mut exchange.request {
            request.conversation = recorded.exchanges.len() + new.len();
            new.push(exchange);
        }
    }
    let begun: Vec<usize> = served.keys().map(|index| conversation_of(&recorded.exchanges[*index])).collect();
    let mut exchanges = Vec::new();
    for (index, then) in
        recorded.exchanges.iter().enumerate().filter(|(_, then)| begun.contains(&conversation_of(then)))
    {
        let mut exchange = then.clone();
        if let Some(now) = served.remove(&index) {
            overlay(&mut exchange, now);
        }
        exchanges.push(exchange);
    }
    exchanges.append(&mut new);
    Trial { exchanges, settings: played.settings, ending: played.ending, program: played.program, ..recorded.clone() }
}

fn overlay(exchange: &mut Exchange, now: Exchange) {
    let Some((then, sent)) = exchange.request.as_mut().zip(now.request) else { return };
    for call in &mut exchange.calls {
        let answer = now.calls.iter().find(|today| today.id == call.id).map(|today| today.answer.clone());
        let really_wrote =
            |answer: &Answer| answer.handling == Handling::Stubbed && call.answer.handling == Handling::Ran;
        let misfit = misfit(call, &then.settings, &sent.settings);
        if let Some(answer) = misfit.or(answer.filter(|answer| !really_wrote(answer))) {
            call.answer = answer;
        }
    }
    (then.settings, then.prompt) = (sent.settings, sent.prompt);
}

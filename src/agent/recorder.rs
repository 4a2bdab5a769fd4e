//! Writes what passes through the relay into the trial.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::program::Asked;
use super::program::request::{answer_in, text_of};
use crate::api::{self, Block, Received, SharedSettings, Text};
use crate::cost::meter::count_passes;
use crate::record::{Answer, Ending, Exchange, SentRequest, Timing, ToolCall, Trial};

pub(super) struct Recorder<'a> {
    pub trial: &'a mut Trial,
    /// When the program's first request came, so that its start-up is in no timing.
    began: Option<Instant>,
    pub conversations: Vec<Conversation>,
    pub passes: u32,
    /// How many requests the program has made with tools.
    pub program_requests: u32,
    /// The calls that the program has been shown and has not answered, by id.
    pub pending: IndexMap<String, Pending>,
    /// The tool of a script's call that the program never answered.
    pub abandoned: Option<String>,
}

/// A run of requests, each of which goes on from the one before.
#[derive(Default)]
pub(super) struct Conversation {
    pub is_tagged: bool,
    pub container: Option<String>,
    /// The tokens of its last prompt and response.
    pub known_tokens: Option<u64>,
    /// Why it has not finished, unless a later request shows otherwise.
    pub trouble: Option<Ending>,
    /// Its last exchange, and that request's messages.
    pub last: Option<(usize, Vec<Text>)>,
}

pub(super) struct Pending {
    pub exchange: usize,
    pub call: Block,
    pub shown: Instant,
    /// Whether a conversation may end on it.
    pub is_final: bool,
}

/// A request that is ready for the API.
pub(super) struct Outgoing {
    pub conversation: usize,
    pub settings: SharedSettings,
    pub messages: Vec<Text>,
    pub container: Option<String>,
    /// What the user said, if this request is the first to hold it.
    pub prompt: Option<String>,
}

impl<'a> Recorder<'a> {
    pub fn new(trial: &'a mut Trial) -> Self {
        Self {
            trial,
            began: None,
            conversations: Vec::new(),
            passes: 0,
            program_requests: 0,
            pending: IndexMap::new(),
            abandoned: None,
        }
    }

    /// Notes a request of the program's, and the results that it brings. Gives what the user says in it, if it brings none.
    pub fn receive(&mut self, asked: &Asked) -> Option<String> {
        self.began.get_or_insert(asked.at);
        self.program_requests += u32::from(asked.request.has_tools());
        for result in asked.request.results() {
            if let Some(pending) = result.tool_use_id().and_then(|id| self.pending.shift_remove(id)) {
                let duration = asked.at.saturating_duration_since(pending.shown);
                self.add_call(pending.exchange, &pending.call, answer_in(result), pending.shown, duration);
            }
        }
        let last = asked.request.messages.iter().rfind(|said| !said.is_assistant())?;
        if last.blocks.iter().any(Block::is_result) { None } else { Some(text_of(&last.blocks)) }
    }

    /// How many bytes of a request the conversation's last one lacked.
    pub fn new_bytes(&self, outgoing: &Outgoing) -> usize {
        let before = self.conversations[outgoing.conversation].last.as_ref().map_or(&[][..], |(_, messages)| messages);
        let known: std::collections::HashSet<u128> = before.iter().map(Text::digest).collect();
        outgoing.messages.iter().filter(|message| !known.contains(&message.digest())).map(|message| message.len()).sum()
    }

    /// Adds an exchange, and gives its index.
    pub fn add(&mut self, outgoing: Outgoing, received: Received) -> usize {
        let index = self.trial.exchanges.len();
        let has_tools = !outgoing.settings.tools.is_empty();
        let had_tools =
            self.trial.exchanges.iter().flat_map(|e| &e.request).any(|sent| !sent.settings.tools.is_empty());
        let previous = &self.conversations[outgoing.conversation].last;
        // The trial's own settings and prompts are those of the work with tools, not of a title or a sub-agent.
        let is_main = index == 0 || (has_tools && !had_tools);
        if is_main {
            self.trial.settings = outgoing.settings.clone();
            self.trial.prompts = vec![api::raw(&outgoing.prompt.as_deref().unwrap_or_default())];
        } else if let Some(prompt) = outgoing.prompt.as_ref().filter(|_| has_tools && previous.is_some()) {
            self.trial.prompts.push(api::raw(prompt));
        }
        let request = SentRequest::new(
            outgoing.conversation,
            outgoing.settings,
            outgoing.prompt.map(Text::from),
            previous.as_ref().map(|(exchange, messages)| (*exchange, &messages[..])),
            &outgoing.messages,
        );
        let response = received.message;
        self.passes += count_passes(&response);
        let conversation = &mut self.conversations[outgoing.conversation];
        conversation.last = Some((index, outgoing.messages));
        if let Some(container) = &response.container {
            conversation.container = Some(container.id.clone());
        }
        if response.usage.prompt() > 0 {
            conversation.known_tokens =
                Some(response.usage.prompt().saturating_add(response.usage.output_tokens.unwrap_or(0)));
        }
        let timing = self.timing(received.started, received.duration);
        self.trial.exchanges.push(Exchange {
            turn: self.trial.prompts.len() - 1,
            container: outgoing.container,
            timing: timing.with_first_token(received.first_token),
            request: Some(request),
            response,
            calls: Vec::new(),
        });
        index
    }

    pub fn add_call(&mut self, exchange: usize, call: &Block, answer: Answer, started: Instant, duration: Duration) {
        let timing = self.timing(started, duration);
        self.trial.exchanges[exchange].calls.push(ToolCall {
            id: call.id().to_owned(),
            name: call.name().to_owned(),
            input: call.input(),
            script: call.script().map(str::to_owned),
            timing,
            answer,
        });
    }

    fn timing(&self, started: Instant, duration: Duration) -> Timing {
        Timing::new(started.saturating_duration_since(self.began.unwrap_or(started)), duration)
    }

    /// Completes the calls, once the program has ended. Gives the tool of a call that is still unanswered.
    pub fn finish(&mut self) -> Option<String> {
        let mut unanswered = self.abandoned.take();
        for Pending { exchange, call, shown, is_final } in std::mem::take(&mut self.pending).into_values() {
            if is_final {
                self.add_call(exchange, &call, Answer::default(), shown, Duration::ZERO);
            } else {
                unanswered.get_or_insert_with(|| call.name().to_owned());
            }
        }
        let spans = self.conversation_spans();
        for Exchange { response, calls, .. } in &mut self.trial.exchanges {
            let order: HashMap<&str, usize> = response.client_calls().map(Block::id).zip(0..).collect();
            calls.sort_by_key(|call| order.get(call.id.as_str()).copied());
            // A tool that asks the model itself has that time counted as those requests'.
            for timing in calls.iter_mut().map(|call| &mut call.timing) {
                let inside = spans.iter().filter(|(start, end)| *start >= timing.start_us && *end <= timing.end_us());
                let (first, last) = (inside.clone().map(|span| span.0).min(), inside.map(|span| span.1).max());
                timing.duration_us -= last.unwrap_or(0) - first.unwrap_or(0);
            }
        }
        unanswered
    }

    /// When each conversation's first request began, and its last one ended.
    fn conversation_spans(&self) -> Vec<(u64, u64)> {
        let mut spans: HashMap<usize, (u64, u64)> = HashMap::new();
        for Exchange { request, timing, .. } in &self.trial.exchanges {
            let conversation = request.as_ref().map_or(0, |sent| sent.conversation);
            spans.entry(conversation).or_insert((timing.start_us, 0)).1 = timing.end_us();
        }
        spans.into_values().collect()
    }
}

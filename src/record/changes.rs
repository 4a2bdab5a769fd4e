//! How a trial, as the application would play it today, differs from its recording.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::trial::{Answer, Exchange, ToolCall, Trial};
use crate::api::{self, OfferedTool, Settings};

/// One change to the application. They are priced in this order, so that a new model is priced on today's text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    SystemPrompt,
    ToolRemoved(String),
    ToolAdded(String),
    Definition(String),
    /// Any other part of the request, such as thinking, caching or who may call a tool.
    Settings,
    Prompts,
    Results(String),
    Model,
    /// A program has a conversation that was not recorded, or no longer has one that was.
    Requests,
    /// A program trims or rewrites its earlier messages in another way.
    History,
}

impl Cause {
    /// Whether the model is asked something else, so that it may no longer act as it was recorded to.
    pub fn affects_behaviour(&self) -> bool {
        !matches!(self, Self::Results(_))
    }

    /// Makes this change alone to recorded settings.
    pub fn apply(&self, settings: &mut Settings, today: &Settings) {
        let tool_today = |name: &String| today.tools.iter().find(|tool| tool.name == *name);
        match self {
            Self::SystemPrompt => settings.system.clone_from(&today.system),
            Self::ToolRemoved(name) => settings.tools.retain(|tool| tool.name != *name),
            Self::ToolAdded(name) => settings.tools.extend(tool_today(name).cloned()),
            Self::Definition(name) => {
                if let Some((tool, now)) =
                    settings.tools.iter_mut().find(|tool| tool.name == *name).zip(tool_today(name))
                {
                    tool.other.clone_from(&now.other);
                }
            }
            Self::Settings => *settings = Settings { model: settings.model.clone(), ..today.clone() },
            Self::Model => settings.model.clone_from(&today.model),
            Self::Prompts | Self::Results(_) | Self::Requests | Self::History => {}
        }
    }
}

/// Which of its trial's conversations an exchange belongs to. Only a user's own program has several.
pub fn conversation_of(exchange: &Exchange) -> usize {
    exchange.request.as_ref().map_or(0, |sent| sent.conversation)
}

/// Whether a user's own program made the trial's requests. A simulation of that program has none of its own.
pub fn is_relayed(trial: &Trial) -> bool {
    trial.exchanges.iter().any(|exchange| exchange.request.is_some())
}

/// Each of a trial's conversations, as a trial of its own.
pub fn conversations(trial: &Trial) -> BTreeMap<usize, Cow<'_, Trial>> {
    if !is_relayed(trial) {
        return [(0, Cow::Borrowed(trial))].into();
    }
    let mut parts = BTreeMap::<_, Cow<Trial>>::new();
    for exchange in &trial.exchanges {
        let Some(sent) = &exchange.request else { continue };
        let begin = || Cow::Owned(Trial::new(trial.key.clone(), trial.origin, sent.settings.clone()));
        let part = parts.entry(sent.conversation).or_insert_with(begin).to_mut();
        if sent.prompt.is_some() || part.prompts.is_empty() {
            part.prompts.push(api::raw(&sent.prompt.as_deref().unwrap_or_default()));
        }
        part.exchanges.push(Exchange { turn: part.prompts.len() - 1, request: None, ..exchange.clone() });
    }
    parts
}

/// Every way in which `today` differs. A conversation that both have holds the same responses in both.
pub fn causes(recorded: &Trial, today: &Trial) -> BTreeSet<Cause> {
    let (recorded, today) = (conversations(recorded), conversations(today));
    let mut causes = BTreeSet::new();
    if !recorded.keys().eq(today.keys()) {
        causes.insert(Cause::Requests);
    }
    for (number, then) in &recorded {
        causes.extend(today.get(number).into_iter().flat_map(|now| of_conversation(then, now)));
    }
    causes
}

pub fn of_conversation(recorded: &Trial, today: &Trial) -> BTreeSet<Cause> {
    let mut causes = BTreeSet::new();
    if recorded.settings.json() != today.settings.json() {
        causes = of_settings(&recorded.settings, &today.settings);
    }
    if recorded.prompts.iter().zip(&today.prompts).any(|(then, now)| says_otherwise(then.get(), now.get())) {
        causes.insert(Cause::Prompts);
    }
    for (then, now) in paired_calls(recorded, today) {
        if then.answer.result != now.answer.result && !breaks(&then.answer, &now.answer) {
            causes.insert(Cause::Results(then.name.clone()));
        }
    }
    causes
}

/// Whether two prompts differ in more than a date, a time or a random id, which many programs put into theirs.
fn says_otherwise(then: &str, now: &str) -> bool {
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?|[0-9a-f][0-9a-f-]{15,}")
            .expect("it is valid")
    });
    then != now && MOMENT.replace_all(then, "") != MOMENT.replace_all(now, "")
}

/// Each recorded call, with the same call today.
pub fn paired_calls<'t>(recorded: &'t Trial, today: &'t Trial) -> Vec<(&'t ToolCall, &'t ToolCall)> {
    let kept: BTreeSet<usize> = today.exchanges.iter().map(conversation_of).collect();
    let recorded = recorded.exchanges.iter().filter(|exchange| kept.contains(&conversation_of(exchange)));
    let mut pairs = Vec::new();
    for (then, now) in recorded.zip(&today.exchanges).flat_map(|(then, now)| then.calls.iter().zip(&now.calls)) {
        pairs.push((then, now));
        pairs.extend(then.answer.nested.iter().zip(&now.answer.nested).filter(|(then, now)| then.name == now.name));
    }
    pairs
}

/// Whether a call that worked now fails.
pub fn breaks(then: &Answer, now: &Answer) -> bool {
    now.is_error && !then.is_error
}

pub fn of_settings(recorded: &Settings, today: &Settings) -> BTreeSet<Cause> {
    let mut causes = of_tools(&recorded.tools, &today.tools);
    let (mut explained, then, now) = (recorded.clone(), system_text(recorded), system_text(today));
    if says_otherwise(&then, &now) {
        causes.insert(Cause::SystemPrompt);
    } else if then != now {
        explained.system.clone_from(&today.system);
    }
    if recorded.model != today.model {
        causes.insert(Cause::Model);
    }
    for cause in &causes {
        cause.apply(&mut explained, today);
    }
    if comparable(explained) != comparable(today.clone()) {
        causes.insert(Cause::Settings);
    }
    causes
}

/// The tools that are new, gone or defined otherwise. Their order is no change.
pub fn of_tools(recorded: &[OfferedTool], today: &[OfferedTool]) -> BTreeSet<Cause> {
    let mut recorded: HashMap<&String, &OfferedTool> = recorded.iter().map(|tool| (&tool.name, tool)).collect();
    let mut causes = BTreeSet::new();
    for now in today {
        match recorded.remove(&now.name) {
            None => causes.insert(Cause::ToolAdded(now.name.clone())),
            Some(then) if then.other != now.other => causes.insert(Cause::Definition(now.name.clone())),
            Some(_) => continue,
        };
    }
    causes.extend(recorded.into_keys().cloned().map(Cause::ToolRemoved));
    causes
}

/// The system prompt, whether it was sent as a string or as blocks.
pub fn system_text(settings: &Settings) -> String {
    match &settings.system {
        Some(Value::Array(blocks)) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        Some(Value::String(text)) => text.clone(),
        _ => String::new(),
    }
}

/// Settings without what costs nothing: streaming, metadata, the order of the tools, and which of them has the cache marker.
fn comparable(mut settings: Settings) -> (Settings, Option<Value>) {
    let marker = settings.tools.iter_mut().filter_map(|tool| tool.cache_control.take()).last();
    settings.other.shift_remove("metadata");
    settings.tools.sort_by(|a, b| a.name.cmp(&b.name));
    (Settings { stream: None, ..settings }, marker)
}

/// One tool's results for the same calls, then and now.
#[derive(Default)]
pub struct ResultSizes {
    pub calls: usize,
    pub bytes_then: usize,
    pub bytes_now: usize,
    /// The calls that failed and now work.
    pub mended: usize,
    /// The first answer to a call that worked and now fails.
    pub broken: Option<Answer>,
}

impl ResultSizes {
    pub fn add(&mut self, then: &Answer, now: &Answer) {
        self.calls += 1;
        self.mended += usize::from(breaks(now, then));
        if breaks(then, now) {
            self.broken.get_or_insert_with(|| now.clone());
        } else {
            self.bytes_then += then.result.len();
            self.bytes_now += now.result.len();
        }
    }

    pub fn growth(&self) -> f64 {
        self.bytes_now.max(1) as f64 / self.bytes_then.max(1) as f64
    }
}

//! Sets each recorded trial beside the same trial today. A program is started only for the trials that can show
//! something new of it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::api::{SharedSettings, Text};
use crate::experiment::prepared::Prepared;
use crate::experiment::today::Asked;
use crate::experiment::today::history::HistoryChange;
use crate::experiment::today::program::show_message_markers;
use crate::record::changes::{self, Cause, conversation_of};
use crate::record::{Answer, Handling, ProgramRun, ToolCall, Trial};
use crate::tools::misfit;
use crate::util::problem::{Problem, Result};

/// A recorded trial, the same trial today, and how they differ.
pub(super) struct Pair {
    pub recorded: Trial,
    pub today: Trial,
    pub causes: BTreeSet<Cause>,
    pub history: Option<HistoryChange>,
}

impl Pair {
    fn new(recorded: Trial, today: Trial, history: Option<HistoryChange>) -> Self {
        let mut causes = changes::causes(&recorded, &today);
        causes.extend(history.map(|_| Cause::History));
        Self { recorded, today, causes, history }
    }
}

/// The pairs, in the order of their keys.
pub(super) async fn pair_with_today(prepared: &Prepared<'_>, mut trials: Vec<Trial>) -> Result<Vec<Pair>> {
    trials.sort_by(|a, b| a.key.cmp(&b.key));
    let (relayed, own): (Vec<Trial>, Vec<Trial>) = trials.into_iter().partition(changes::is_relayed);
    let mut pairs = with_tools(prepared, own).await;
    for mut pair in with_program(prepared, relayed).await? {
        if !prepared.cell(&pair.recorded.key).1.sets_cache {
            show_message_markers(&mut pair.recorded, &mut pair.today);
        }
        pairs.push(Pair::new(pair.recorded, pair.today, pair.history));
    }
    pairs.sort_by(|a, b| a.recorded.key.cmp(&b.recorded.key));
    Ok(pairs)
}

/// Plays several tasks at once, and each one's trials in turn, since they mostly make the same calls.
async fn with_tools(prepared: &Prepared<'_>, trials: Vec<Trial>) -> Vec<Pair> {
    async fn in_turn(prepared: &Prepared<'_>, trials: &[Trial]) -> Vec<Trial> {
        let (mut asked, mut played) = (Asked::new(), Vec::new());
        for trial in trials {
            played.push(prepared.today(trial, &mut asked).await);
        }
        played
    }
    let tasks = stream::iter(trials.chunk_by(|a, b| a.key.task == b.key.task));
    let today = tasks.map(|trials| in_turn(prepared, trials)).buffered(prepared.experiment.concurrency).concat().await;
    trials.into_iter().zip(today).map(|(recorded, today)| Pair::new(recorded, today, None)).collect()
}

/// Starts the program for the longest trial of each task and arm, which is the first to meet a cap on its requests,
/// and for any other that asks something new of it. The rest follow from those.
async fn with_program(prepared: &Prepared<'_>, mut trials: Vec<Trial>) -> Result<Vec<Pair>> {
    trials.sort_by_key(|trial| Reverse(trial.exchanges.len()));
    let (mut conversations, mut calls) = (HashSet::new(), HashSet::new());
    let (first, rest): (Vec<Trial>, Vec<Trial>) = trials.into_iter().partition(|trial| {
        let (cell, known) = (prepared.indexes(&trial.key), conversations.len() + calls.len());
        conversations.extend(trial.exchanges.iter().map(|exchange| (cell, conversation_of(exchange))));
        calls.extend(questions(trial).into_iter().flatten().map(|question| (cell, question)));
        conversations.len() + calls.len() > known
    });
    let mut pairs = started(prepared, first).await?;
    let mut shown: HashMap<_, Shown> = HashMap::new();
    for pair in &pairs {
        shown.entry(prepared.indexes(&pair.recorded.key)).or_default().add(pair);
    }
    let mut unclear = Vec::new();
    for recorded in rest {
        match shown[&prepared.indexes(&recorded.key)].applied_to(&recorded) {
            Some(today) => pairs.push(Pair { recorded, today, causes: BTreeSet::new(), history: None }),
            None => unclear.push(recorded),
        }
    }
    pairs.extend(started(prepared, unclear).await?);
    Ok(pairs)
}

async fn started(prepared: &Prepared<'_>, trials: Vec<Trial>) -> Result<Vec<Pair>> {
    let pairs = stream::iter(trials).map(|recorded| async move {
        let (today, history) = prepared.program_today(&recorded).await?;
        Ok::<_, Problem>(Pair::new(recorded, today, history))
    });
    pairs.buffered(prepared.experiment.concurrency).try_collect().await
}

/// A call's tool and arguments, and how often its trial has made it so far.
type Question = (String, String, usize);

fn calls_of(trial: &Trial) -> impl Iterator<Item = &ToolCall> {
    trial.exchanges.iter().flat_map(|exchange| &exchange.calls)
}

/// What each of a trial's calls asks of the program; `None` for a write, which never reaches it.
fn questions(trial: &Trial) -> Vec<Option<Question>> {
    let (mut made, mut questions) = (HashMap::new(), Vec::new());
    for call in calls_of(trial) {
        let times = *made.entry((&call.name, call.input.get())).and_modify(|times| *times += 1).or_insert(1);
        let is_write = matches!(call.answer.handling, Handling::Stubbed | Handling::Refused);
        questions.push((!is_write).then(|| (call.name.clone(), call.input.get().to_owned(), times)));
    }
    questions
}

/// What the starts of one task in one arm have shown: today's settings, prompts and results for the recorded ones.
#[derive(Default)]
struct Shown {
    causes: BTreeSet<Cause>,
    program: Option<ProgramRun>,
    settings: HashMap<u128, SharedSettings>,
    prompts: HashMap<u128, Option<Text>>,
    answers: HashMap<Question, Answer>,
}

impl Shown {
    fn add(&mut self, Pair { recorded, today, causes, .. }: &Pair) {
        self.causes.extend(causes.iter().cloned());
        self.program.clone_from(&today.program);
        for (then, now) in recorded.exchanges.iter().zip(&today.exchanges) {
            let Some((then, now)) = then.request.as_ref().zip(now.request.as_ref()) else { continue };
            self.settings.entry(then.settings.json().digest()).or_insert_with(|| now.settings.clone());
            if let Some(prompt) = &then.prompt {
                self.prompts.entry(prompt.digest()).or_insert_with(|| now.prompt.clone());
            }
        }
        for (question, call) in questions(recorded).into_iter().zip(calls_of(today)) {
            self.answers.extend(question.map(|question| (question, call.answer.clone())));
        }
    }

    /// Another trial of that task and arm, today; `None` if only starting the program can tell.
    fn applied_to(&self, recorded: &Trial) -> Option<Trial> {
        if self.causes.contains(&Cause::Requests) || self.causes.contains(&Cause::History) {
            return None;
        }
        // A date or the model's own words make each trial's texts its own. They stand, unless such texts have changed.
        let has_new_settings = self.causes.iter().any(|cause| !matches!(cause, Cause::Results(_) | Cause::Prompts));
        let (mut today, mut questions) = (recorded.clone(), questions(recorded).into_iter());
        for exchange in &mut today.exchanges {
            let sent = exchange.request.as_mut()?;
            let settings = self.settings.get(&sent.settings.json().digest());
            let settings = settings.or((!has_new_settings).then_some(&sent.settings))?.clone();
            for call in &mut exchange.calls {
                if let Some(question) = questions.next()? {
                    call.answer = self.answers.get(&question)?.clone();
                } else if let Some(rejected) = misfit(call, &sent.settings, &settings) {
                    call.answer = rejected;
                }
            }
            sent.settings = settings;
            match sent.prompt.as_ref().map(|prompt| self.prompts.get(&prompt.digest())) {
                Some(Some(prompt)) => sent.prompt.clone_from(prompt),
                Some(None) if self.causes.contains(&Cause::Prompts) => return None,
                _ => {}
            }
        }
        today.program.clone_from(&self.program);
        Some(today)
    }
}

//! Reduces a finished trial to its counts and its grade, so that no run has to keep its messages.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::transcript;
use crate::cost::catalog::{PriceBook, Tokenizer};
use crate::cost::meter::{self, RequestFacts};
use crate::cost::tokens;
use crate::experiment::prepared::Prepared;
use crate::privacy::redact::Redactor;
use crate::record::{Case, Draws, Ending, Handling, Origin, ProgramExit, StoredFile, Trial, date_of};
use crate::results::{Grade, RequestFields, Status, Step, TrialRecord};
use crate::scenario::{SCRIPT_TOOL, Scenario};
use crate::tools::grade::{Attempt, Grader};

/// How many transcripts an arm keeps of its first round, and how many more of failures.
const TRANSCRIPTS_KEPT: usize = 5;

/// What a run keeps of a finished trial.
pub struct Counted {
    pub record: TrialRecord,
    /// The indexes of its task (none for priming) and arm.
    pub cell: (Option<usize>, usize),
    pub origin: Origin,
    /// How its program ended, if that gave up.
    pub gave_up: Option<Box<ProgramExit>>,
    pub(super) calls_run: usize,
    pub(super) draws: Option<Box<Draws>>,
    pub(super) downloads: Vec<StoredFile>,
    /// It lasts for as long as the counter finds the trial worth showing.
    pub(super) transcript: Weak<Vec<Step>>,
}

impl Counted {
    /// Its place in the results.
    pub fn order(&self) -> impl Ord + use<> {
        (self.record.case, self.cell.0.is_some(), self.record.round, self.cell)
    }
}

/// Counts one scenario's trials, in any order and on any thread.
pub struct Counter {
    scenario: Arc<Scenario>,
    book: Arc<PriceBook>,
    redactor: Redactor,
    keeps_text: bool,
    /// Each task's index and grader, by its id.
    tasks: HashMap<String, (usize, OnceLock<Option<Grader>>)>,
    result_tokens: Mutex<HashMap<(Tokenizer, u128), u64>>,
    arms: Vec<ArmSamples>,
}

/// What a report shows of an arm's trials.
#[derive(Default)]
struct ArmSamples {
    request: OnceLock<RequestFields>,
    successes: Transcripts,
    failures: Transcripts,
}

/// The earliest few, by round and task.
type Transcripts = Mutex<BTreeMap<(u32, usize), Arc<Vec<Step>>>>;

impl Counter {
    pub fn new(prepared: &Prepared) -> Self {
        let scenario = prepared.scenario.clone();
        let tasks = scenario.tasks.iter().enumerate().map(|(index, task)| (task.id.clone(), (index, OnceLock::new())));
        Self {
            book: prepared.experiment.book.clone(),
            redactor: prepared.toolbox.redactor().clone(),
            keeps_text: prepared.experiment.transcripts,
            tasks: tasks.collect(),
            result_tokens: Mutex::default(),
            arms: scenario.arms.iter().map(|_| ArmSamples::default()).collect(),
            scenario,
        }
    }

    /// A counter for trials that no report shows.
    pub fn without_text(prepared: &Prepared) -> Self {
        Self { keeps_text: false, ..Self::new(prepared) }
    }

    /// The trial must be of one of the scenario's tasks and arms.
    pub fn count(&self, trial: &Trial) -> Counted {
        let task = trial.key.task.as_ref().map(|id| self.tasks[id].0);
        let arm = self.scenario.arms.iter().position(|arm| arm.name == trial.key.arm).expect("it is the scenario's");
        let record = self.record(trial, arm);
        let mut transcript = Weak::new();
        if let Some(task) = task.filter(|_| self.keeps_text && trial.key.case == Case::Typical) {
            let ArmSamples { request, successes, failures } = &self.arms[arm];
            if record.status != Status::Void {
                request.get_or_init(|| RequestFields::of(&trial.settings, &trial.betas));
            }
            transcript = keep_if_early(if record.status.is_success() { successes } else { failures }, trial, task);
        }
        let ran = trial.calls().filter(|call| call.name != SCRIPT_TOOL && call.answer.handling == Handling::Ran);
        Counted {
            record,
            cell: (task, arm),
            origin: trial.origin,
            gave_up: trial.exit().filter(|exit| exit.gave_up).cloned().map(Box::new),
            calls_run: ran.count(),
            draws: trial.draws.clone().map(Box::new),
            downloads: trial.downloads.clone(),
            transcript,
        }
    }

    /// How an arm's requests were made, once one of its tasks has been counted.
    pub(super) fn request(&self, arm: usize) -> Option<RequestFields> {
        self.arms[arm].request.get().cloned()
    }

    fn record(&self, trial: &Trial, arm: usize) -> TrialRecord {
        let (status, reason, detail) = match &trial.ending {
            Ending::Answered => self.grade(trial),
            Ending::Failed(reason) => {
                let printed = trial.exit().map(|exit| exit.last_words.to_string()).filter(|words| !words.is_empty());
                (Status::Unfinished, Some(reason.clone()), printed)
            }
            Ending::Infeasible(reason) => (Status::Infeasible, Some(reason.clone()), None),
            Ending::Void(reason) => (Status::Void, Some(reason.clone()), None),
        };
        let attempts = &trial.failed_attempts;
        let reported = attempts.iter().filter_map(|attempt| attempt.reported.as_deref());
        let asked = RequestFacts { model: Some(self.scenario.arms[arm].model.clone()), ..RequestFacts::default() };
        TrialRecord {
            task: trial.key.task.clone(),
            arm: trial.key.arm.clone(),
            round: trial.key.round,
            case: trial.key.case,
            recorded: date_of(trial.recorded_at),
            status,
            reason,
            detail: detail.filter(|_| self.keeps_text),
            failed_attempts: attempts.len() as u32,
            possibly_billed_attempts: attempts.iter().filter(|attempt| attempt.may_be_billed).count() as u32,
            broken_requests: reported.map(|message| meter::request(&asked, message, None)).collect(),
            hidden_result_tokens: self.hidden_result_tokens(trial, arm),
            requests: meter::trial(trial),
            transcript: None,
        }
    }

    fn hidden_result_tokens(&self, trial: &Trial, arm: usize) -> u64 {
        let tokenizer = self.book.tokenizer(&self.scenario.arms[arm].model);
        let mut known = self.result_tokens.lock().expect("no holder panics");
        let results = trial.calls().filter(|call| call.script.is_some()).map(|call| &call.answer.result);
        results
            .map(|text| *known.entry((tokenizer, text.digest())).or_insert_with(|| tokens::text(tokenizer, text)))
            .sum()
    }

    fn grade(&self, trial: &Trial) -> (Status, Option<String>, Option<String>) {
        // No model ran in a simulation, so there is nothing to grade.
        let id = trial.key.task.as_ref().filter(|_| trial.origin != Origin::Simulated);
        let Some((index, grader)) = id.map(|id| &self.tasks[id]) else {
            return (Status::Finished(Grade::Ungraded), None, None);
        };
        if let Some(ProgramExit { failure: Some(failure), last_words, .. }) = trial.exit() {
            return (Status::Finished(Grade::Failed), Some(failure.clone()), Some(last_words.to_string()));
        }
        let task = &self.scenario.tasks[*index];
        let Some(grader) = grader.get_or_init(|| Grader::for_task(task, &self.redactor)) else {
            // A program's exit code is a grade.
            let grade = if trial.exit().is_some() { Grade::Passed } else { Grade::Ungraded };
            return (Status::Finished(grade), None, None);
        };
        let made = trial.calls().filter(|call| call.name != SCRIPT_TOOL && call.answer.handling != Handling::Rejected);
        let calls: Vec<_> = made.map(|call| (call.name.as_str(), &*call.input)).collect();
        let attempt = Attempt {
            answer: &trial.answer(),
            calls: &calls,
            params: &task.params,
            solution_output: trial.solution_output.as_deref(),
        };
        match grader.grade(&attempt) {
            Ok(()) => (Status::Finished(Grade::Passed), None, None),
            Err(failure) => (Status::Finished(Grade::Failed), Some(failure.reason), Some(failure.detail)),
        }
    }
}

/// Makes a trial's transcript if it is among the earliest so far, and lets go of the one that no longer is.
fn keep_if_early(transcripts: &Transcripts, trial: &Trial, task: usize) -> Weak<Vec<Step>> {
    let (mut kept, place) = (transcripts.lock().expect("no holder panics"), (trial.key.round, task));
    if kept.range(..place).count() >= TRANSCRIPTS_KEPT {
        return Weak::new();
    }
    let steps = Arc::new(transcript::of(trial));
    kept.insert(place, steps.clone());
    if kept.len() > TRANSCRIPTS_KEPT {
        kept.pop_last();
    }
    Arc::downgrade(&steps)
}

//! Meters and grades one trial.

use std::collections::HashMap;

use crate::cost::catalog::Tokenizer;
use crate::cost::{meter, tokens};
use crate::experiment::prepared::Prepared;
use crate::record::{Ending, Handling, Origin, Trial, date_of};
use crate::results::{Grade, Status, TrialRecord};
use crate::scenario::SCRIPT_TOOL;
use crate::tools::grade::{Attempt, Grader};

impl Prepared<'_> {
    /// Keeps the records of trials that are on disk, and frees their messages, which are most of a long run's memory.
    /// The first failure of each arm among them stays whole, for its transcript.
    pub fn condense(&self, trials: &mut [Trial]) {
        let (mut builder, mut failed) = (RecordBuilder::new(self), std::collections::HashSet::new());
        // What an agent's unfinished trials needed is worked out from its other trials.
        for trial in trials.iter_mut().filter(|trial| trial.program.is_none()) {
            let mut record = builder.record(trial);
            if !record.status.is_success() && failed.insert(record.arm.clone()) {
                continue;
            }
            record.requests.shrink_to_fit();
            for request in &mut record.requests {
                request.charges.shrink_to_fit();
            }
            (trial.prompts, trial.exchanges) = Default::default();
            self.condensed.lock().expect("no holder panics").insert(trial.key.clone(), record);
        }
    }
}

/// Remembers what many trials share.
pub(super) struct RecordBuilder<'r, 'a> {
    prepared: &'r Prepared<'a>,
    graders: HashMap<&'a str, Option<Grader>>,
    result_tokens: HashMap<(Tokenizer, u128), u64>,
}

impl<'r, 'a> RecordBuilder<'r, 'a> {
    pub fn new(prepared: &'r Prepared<'a>) -> Self {
        Self { prepared, graders: HashMap::new(), result_tokens: HashMap::new() }
    }

    pub fn record(&mut self, trial: &Trial) -> TrialRecord {
        let (status, reason, detail) = match &trial.ending {
            Ending::Answered => self.grade(trial),
            Ending::Failed(reason) => {
                let printed = trial.exit().map(|exit| exit.last_words.to_string()).filter(|words| !words.is_empty());
                (Status::Unfinished, Some(reason.clone()), printed)
            }
            Ending::Infeasible(reason) => (Status::Infeasible, Some(reason.clone()), None),
            Ending::Void(reason) => (Status::Void, Some(reason.clone()), None),
        };
        let tokenizer = self.prepared.experiment.book.tokenizer(&self.prepared.cell(&trial.key).1.model);
        let hidden = trial.calls().filter(|call| call.script.is_some()).map(|call| {
            let result = &call.answer.result;
            *self.result_tokens.entry((tokenizer, result.digest())).or_insert_with(|| tokens::text(tokenizer, result))
        });
        let reported = trial.failed_attempts.iter().filter_map(|attempt| attempt.reported.as_deref());
        TrialRecord {
            task: trial.key.task.clone(),
            arm: trial.key.arm.clone(),
            round: trial.key.round,
            case: trial.key.case,
            recorded: date_of(trial.recorded_at),
            status,
            reason,
            detail,
            failed_attempts: trial.failed_attempts.len() as u32,
            possibly_billed_attempts: trial.failed_attempts.iter().filter(|attempt| attempt.may_be_billed).count()
                as u32,
            broken_requests: reported.map(|message| meter::request(&Default::default(), message, None)).collect(),
            hidden_result_tokens: hidden.sum(),
            requests: meter::trial(trial),
            transcript: None,
        }
    }

    fn grade(&mut self, trial: &Trial) -> (Status, Option<String>, Option<String>) {
        // No model ran in a simulation, so there is nothing to grade.
        let task = self.prepared.cell(&trial.key).0.filter(|_| trial.origin != Origin::Simulated);
        let Some(task) = task else { return (Status::Finished(Grade::Ungraded), None, None) };
        if let Some((exit, failure)) = trial.exit().and_then(|exit| Some((exit, exit.failure.clone()?))) {
            return (Status::Finished(Grade::Failed), Some(failure), Some(exit.last_words.to_string()));
        }
        let grader =
            self.graders.entry(&task.id).or_insert_with(|| Grader::for_task(task, self.prepared.toolbox.redactor()));
        // A program's exit code is a grade.
        let without_checks = if trial.exit().is_some() { Grade::Passed } else { Grade::Ungraded };
        let Some(grader) = grader else { return (Status::Finished(without_checks), None, None) };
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

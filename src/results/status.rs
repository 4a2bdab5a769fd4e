//! How a trial ended, and how its answer was graded.

use serde::{Deserialize, Serialize};

/// How a trial ended. Only a finished one has an answer to grade, or a cost that is the cost of its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub enum Status {
    Finished(Grade),
    /// The model was cut off, refused, or reached a cap.
    Unfinished,
    /// The task does not fit the context window or the size of a request.
    Infeasible,
    /// Something other than the model ended it, so it says nothing about its arm.
    Void,
}

/// What a task's expectations made of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grade {
    Passed,
    Failed,
    /// The task has no expectation, or no model wrote the answer.
    Ungraded,
}

impl Status {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Finished(_))
    }

    /// Whether it finished, with an answer that is not known to be wrong.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Finished(Grade::Passed | Grade::Ungraded))
    }
}

/// The two keys of a trial in `results.json`. A wrong answer and an unfinished trial are both `failed`.
#[derive(Serialize, Deserialize)]
struct Stored {
    status: Word,
    finished: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Word {
    Passed,
    Failed,
    Ungraded,
    Infeasible,
    Void,
}

impl From<Status> for Stored {
    fn from(status: Status) -> Self {
        let word = match status {
            Status::Finished(Grade::Passed) => Word::Passed,
            Status::Finished(Grade::Ungraded) => Word::Ungraded,
            Status::Finished(Grade::Failed) | Status::Unfinished => Word::Failed,
            Status::Infeasible => Word::Infeasible,
            Status::Void => Word::Void,
        };
        Self { status: word, finished: Some(status.is_finished()) }
    }
}

impl From<Stored> for Status {
    fn from(stored: Stored) -> Self {
        match stored.status {
            Word::Passed => Self::Finished(Grade::Passed),
            Word::Ungraded => Self::Finished(Grade::Ungraded),
            Word::Failed if stored.finished == Some(false) => Self::Unfinished,
            Word::Failed => Self::Finished(Grade::Failed),
            Word::Infeasible => Self::Infeasible,
            Word::Void => Self::Void,
        }
    }
}

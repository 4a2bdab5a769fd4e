//! What the conversations of one trial share while the relay answers them.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use super::applier::Applier;
use super::history::{Hidden, History, Restored};
use super::program::Asked;
use super::program::tools::ProgramTools;
use super::questions::Questions;
use super::recorder::Recorder;
use crate::api::{Block, Client};
use crate::cost::catalog::PriceBook;
use crate::record::Ending;
use crate::runner::{Host, Interrupt, Stop};
use crate::scenario::{Agent, Arm, Mode, SCRIPT_TOOL, Scenario, Task};
use crate::tools::TrialTools;

/// One trial of an agent's, and where its requests go.
pub struct Relayed<'a> {
    pub scenario: &'a Scenario,
    pub agent: &'a Agent,
    pub task: &'a Task,
    pub arm: &'a Arm,
    /// The writes that the program may see.
    pub allow_writes: &'a [String],
    pub book: &'a PriceBook,
    pub client: &'a Client,
    pub prefix: &'a str,
    pub interrupt: &'a Interrupt,
}

pub(super) struct Relay<'a> {
    pub trial: &'a Relayed<'a>,
    pub host: &'a dyn Host,
    pub questions: Questions,
    pub state: Mutex<State<'a>>,
}

pub(super) struct State<'a> {
    pub recorder: Recorder<'a>,
    pub history: History,
    pub applier: Applier,
    /// Each conversation's self-hosted scripts, which share their variables.
    pub sandboxes: HashMap<usize, (ProgramTools, TrialTools)>,
}

/// Why the relay stops answering.
pub(super) enum Halt {
    /// The program has ended, and no reply is needed.
    ProgramGone,
    /// The trial is over, though the program is not.
    Ended(Ending),
    Stop(Stop),
}

/// How far the answer to one request has got.
pub(super) struct Answering {
    /// The request that the next reply goes to.
    pub asked: Asked,
    pub restored: Restored,
    pub conversation: usize,
    pub prompt: Option<String>,
    pub hidden: Vec<Hidden>,
}

impl<'a> Relay<'a> {
    pub fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("no holder panics")
    }

    pub fn adds_server_tools(&self) -> bool {
        self.trial.arm.mode.is_hosted() || self.trial.arm.tool_search.is_some()
    }

    pub fn is_script(&self, call: &Block) -> bool {
        self.trial.arm.mode == Mode::SelfHosted && call.name() == SCRIPT_TOOL
    }
}

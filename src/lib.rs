//! Which way of calling tools suits a workload on Claude, and what each costs.
//!
//! 1. **Load** a [`Scenario`].
//! 2. **Run** it as an [`Experiment`] against a [`Backend`], perhaps with a [`RustTool`].
//! 3. **Meter** any response with [`meter_response`], and **price** it with [`price`] and a [`PriceBook`].
//! 4. **Report** the [`Results`] with [`write_report`].
//!
//! [`tally`] prices the logs of other tools, and [`lint()`] finds a scenario's mistakes before money is spent.
//!
//! ```
#![doc = include_str!("../examples/library.rs")]
//! ```

// No supported signature may mention a type that users cannot name.
#![cfg_attr(not(feature = "internals"), warn(unnameable_types))]

mod agent;
mod analysis;
mod api;
mod cli;
mod cost;
mod experiment;
mod init;
mod lint;
mod privacy;
mod record;
mod report;
mod results;
mod runner;
mod scenario;
mod simulator;
mod tools;
mod traffic;
mod util;

pub use {
    api::{Endpoint, Message, Provider},
    cli::main as command_line,
    cost::billing::{Counts, price},
    cost::catalog::PriceBook,
    cost::meter::{RequestFacts, RequestUse, request as meter_response},
    experiment::{Backend, Event, Experiment, Finished, Live, Point},
    lint::{Lint, LintOptions, LintReport, Severity, lint},
    report::{write as write_report, write_tally},
    results::{ArmResult, Objective, Outcome, Results, ScenarioResult, Verdict},
    runner::Interrupt,
    scenario::{Overrides, Scenario},
    tools::RustTool,
    traffic::{Period, TallyOptions, tally},
    util::problem::{Problem, Result},
};

/// The process in which Python runs, for a program that uses the library.
pub mod sandbox {
    pub use crate::tools::sandbox::{set_worker_program, worker_main};
}

/// The types of the fields and results of the items above.
pub mod types {
    pub use crate::api::{Block, CacheCreation, Container, ServerToolUse, StopDetails, Text, Usage};
    pub use crate::cost::catalog::{ContainerPrices, LongPrompt, Model, Tokenizer};
    pub use crate::cost::meter::{Calls, Charge, Tokens};
    pub use crate::experiment::Shard;
    pub use crate::record::{Case, Draws, Origin, StoredFile, Timing, TrialKey};
    pub use crate::results::*;
    pub use crate::scenario::{
        AnswerFrom, Arm, Assumed, BuiltIn, Cache, CacheTtl, CallPattern, CallRule, Callers, ClearResults, Days,
        Definition, Effect, Expect, Family, FromLog, Gate, List, McpServer, McpTransport, Mode, Number, Patterns,
        Share, Source, Span, Task, TextOrFile, Tool, ToolEntry, ToolOptions, ToolSearch, Volume, Word, Workspace,
    };
    pub use crate::util::problem::Place;
}

/// The private modules, for this repository's tests, benchmarks and fuzz targets. They change without notice.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    macro_rules! expose {
        ($($module:ident),*) => { $(pub mod $module { pub use crate::$module::*; })* };
    }
    expose!(api, cost, privacy, record, report, results, runner, scenario, simulator, tools, traffic, util);
}

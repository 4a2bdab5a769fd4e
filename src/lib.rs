//! Which way of calling tools suits a workload on Claude, and what each costs.
//!
//! 1. **Load** a [`Scenario`].
//! 2. **Run** it as an [`Experiment`] against a [`Backend`], perhaps with a [`RustTool`].
//! 3. **Meter** any response with [`meter_response`], and **price** it with [`price`] and a [`PriceBook`].
//! 4. **Report** the [`Results`] with [`write_report`].
//!
//! ```
#![doc = include_str!("../examples/library.rs")]
//! ```

#[doc(inline)]
pub use {
    analysis::{ArmResult, Objective, Outcome, Results, ScenarioResult, Verdict},
    billing::{Counts, price},
    catalog::PriceBook,
    client::Endpoint,
    experiment::{Backend, Event, Experiment, Finished, Live, Point},
    meter::{RequestFacts, RequestUse, request as meter_response},
    problem::{Problem, Result},
    report::write as write_report,
    runner::Interrupt,
    scenario::{Overrides, Scenario},
    tools::RustTool,
    wire::Message,
};

// The modules are public for the binary, the benchmarks and the fuzz targets. Only the items above are supported.
#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod billing;
#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod client;
#[doc(hidden)]
pub mod conversation;
#[doc(hidden)]
pub mod experiment;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod fixture;
#[doc(hidden)]
pub mod grade;
#[doc(hidden)]
pub mod import;
#[doc(hidden)]
pub mod init;
#[doc(hidden)]
pub mod lint;
#[doc(hidden)]
pub mod meter;
#[doc(hidden)]
pub mod problem;
#[doc(hidden)]
pub mod redact;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod runner;
#[doc(hidden)]
pub mod sandbox;
#[doc(hidden)]
pub mod scenario;
#[doc(hidden)]
pub mod secrets;
#[doc(hidden)]
pub mod simulator;
#[doc(hidden)]
pub mod tabular;
#[doc(hidden)]
pub mod tokens;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod trial;
#[doc(hidden)]
pub mod wire;
#[doc(hidden)]
pub mod yaml;

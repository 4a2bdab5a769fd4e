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
    api::{Endpoint, Message},
    cost::billing::{Counts, price},
    cost::catalog::PriceBook,
    cost::meter::{RequestFacts, RequestUse, request as meter_response},
    experiment::{Backend, Event, Experiment, Finished, Live, Point},
    report::write as write_report,
    results::{ArmResult, Objective, Outcome, Results, ScenarioResult, Verdict},
    runner::Interrupt,
    scenario::{Overrides, Scenario},
    tools::RustTool,
    util::problem::{Problem, Result},
};

// The modules are public for the binary, the benchmarks and the fuzz targets. Only the items above are supported.
#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod api;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod cost;
#[doc(hidden)]
pub mod experiment;
#[doc(hidden)]
pub mod init;
#[doc(hidden)]
pub mod lint;
#[doc(hidden)]
pub mod privacy;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod results;
#[doc(hidden)]
pub mod runner;
#[doc(hidden)]
pub mod scenario;
#[doc(hidden)]
pub mod simulator;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod traffic;
#[doc(hidden)]
pub mod util;

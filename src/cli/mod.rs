//! The command line: arguments in, text and an exit code out.

mod advise;
mod check;
mod console;
mod exit;
mod init;
mod lint;
mod output;
mod prices;
mod progress;
mod report;
mod run;
mod serve;
mod shared;
mod tally;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::scenario::Scenario;
use crate::util::problem::Result;
use exit::{Exit, interrupt_on_signal};

/// Tells you whether direct or programmatic tool calling suits your workload on Claude, and what each costs
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Start from your agent, your logs or a sample:
  callcost init evals --agent 'python3 app.py {{ prompt }}'
  callcost tally logs --what-if
  callcost init evals

Then:
  callcost run evals --simulate    estimate each mode for free
  callcost run evals --live        measure and record them, with a budget of $5
  callcost run evals               replay that recording with no key
  callcost check evals             in CI, price what has changed since

Exit codes:
  0 finished   1 a gate failed   2 bad input   3 incomplete   130 interrupted"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios: replay their recordings, estimate them, or measure them live
    Run(Box<run::Args>),
    /// Gate a change to your application in CI: what changed since the recording, and what it costs
    Check(check::Args),
    /// Rank changes to a scenario by what they would save in a month; needs no key
    Advise(advise::Args),
    /// Draw saved results again, at other prices or volume, or merge shards
    Report(report::Args),
    /// Count and price traffic that other tools recorded
    Tally(tally::Args),
    /// Find mistakes and traps before any money is spent
    Lint(lint::Args),
    /// Write a working scenario, perhaps from your own tools or traffic
    Init(init::Args),
    /// Serve recordings or the simulator as an API on this machine, for your own agent or tests
    Serve(serve::Args),
    /// Show the prices that callcost uses, and their date
    Prices(prices::Args),
    /// Print the JSON Schema of scenario files
    Schema,
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  callcost completions bash > ~/.local/share/bash-completion/completions/callcost"
    )]
    Completions { shell: clap_complete::Shell },
}

/// Runs the program.
pub fn main() -> ExitCode {
    // The worker limits its own memory, so it must start before any thread does.
    if crate::util::worker::is_worker() {
        return crate::tools::sandbox::worker_main();
    }
    if let Ok(program) = std::env::current_exe() {
        crate::tools::sandbox::set_worker_program(program);
    }
    let matches = Cli::command().get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    let (_, arguments) = matches.subcommand().expect("clap requires a command");
    // One thread is plenty for the network, and handing work between several costs more than it saves.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("a runtime needs only file descriptors");
    let exit = runtime.block_on(dispatch(command, arguments)).unwrap_or_else(|problem| {
        console::error(problem);
        Exit::BadInput
    });
    // A script that is still computing must not hold up the exit.
    runtime.shutdown_background();
    ExitCode::from(exit as u8)
}

async fn dispatch(command: Command, arguments: &ArgMatches) -> Result<Exit> {
    let printed = |bytes: &[u8]| {
        console::print_bytes(bytes);
        Ok(Exit::Done)
    };
    // Dropping a command's future ends the tool processes that it started.
    let until_signal = async |work: std::pin::Pin<Box<dyn Future<Output = Result<Exit>>>>| {
        interrupt_on_signal().or(work).await.unwrap_or(Ok(Exit::Interrupted))
    };
    match command {
        Command::Run(args) => run::run(*args).await,
        Command::Check(args) => until_signal(Box::pin(check::run(args))).await,
        Command::Advise(args) => until_signal(Box::pin(advise::run(args))).await,
        Command::Report(args) => report::run(args),
        Command::Tally(args) => tally::run(args).await,
        Command::Lint(args) => until_signal(Box::pin(lint::run(args))).await,
        Command::Init(args) => init::run(args, arguments).await,
        Command::Serve(args) => until_signal(Box::pin(serve::run(args))).await,
        Command::Prices(args) => prices::run(args),
        Command::Schema => printed(format!("{:#}\n", Scenario::json_schema()).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "callcost", &mut script);
            printed(&script)
        }
    }
}

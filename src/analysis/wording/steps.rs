//! A next step in words, with its command.

use rust_decimal::Decimal;

use crate::analysis::next_step::{DEFAULT_BUDGET, budget_for};
use crate::results::{Action, NextStep, Setup};
use crate::util::words::{counted, usd};

pub fn next_step(setup: &Setup, action: Action) -> NextStep {
    let advice = |text: &str| (text.to_owned(), None);
    let (text, command) = match &action {
        Action::RunLive { rounds, cost_usd } => {
            let more = if setup.provenance.origin.is_measured() { " more" } else { "" };
            let price = cost_usd.map(|cost| format!(", for about {}{more}", usd(cost))).unwrap_or_default();
            let budget = budget_flag(*cost_usd);
            let text = format!("A live run of {} should settle it{price}", counted(*rounds, "round"));
            (text, Some(format!("{} --rounds {rounds}{budget}", setup.commands.live)))
        }
        Action::Record { fresh } => {
            let fresh = if *fresh { " --fresh" } else { "" };
            ("Record the fixtures with".to_owned(), Some(format!("{}{fresh}", setup.commands.record)))
        }
        Action::CheckCallers => advice(
            "The likely causes: a gateway or proxy dropped `allowed_callers`; the model has no programmatic calling; \
             the platform lacks it (Bedrock, Google Cloud); or the tools that the task needs are set to `caller: direct`.",
        ),
        Action::AddResults => advice("Give those tools a real source, or record traffic that holds these calls."),
        Action::MendTool => advice("The transcripts show the errors. Mend the tool, and record again with --fresh."),
        Action::ReadFailures { arm } => advice(&format!("Read the failed trials of {arm}: price alone does not win.")),
        Action::ChooseOnOtherGrounds => advice(
            "The difference is so near the margin that no affordable run would settle it; choose on other grounds.",
        ),
        Action::SaveReference => advice("If that is intended, save this run's results.json as the reference run."),
    };
    NextStep { action, text, command }
}

/// The `--budget` that a run of this price needs, if the default is too small.
pub fn budget_flag(cost_usd: Option<Decimal>) -> String {
    let budget = cost_usd.map(budget_for).filter(|budget| *budget > DEFAULT_BUDGET);
    budget.map(|usd| format!(" --budget {usd}")).unwrap_or_default()
}

//! Adopting the winner: everything that its quoted bill depends on, in words and as code.

mod change;
mod snippets;
mod steps;

use self::change::RequestChange;
use super::layout::text;
use super::words;
use crate::api::Provider;
use crate::results::{ArmSetup, ScenarioResult};

pub const INTRODUCTION: &str = "The quoted bill depends on all of these steps.";
const LONGEST_SNIPPET: usize = 200_000;

pub struct Adoption {
    pub title: String,
    /// Sentences that name tools and fields, and quote no prompt or definition.
    pub steps: Vec<String>,
    /// Each language, with its code.
    pub snippets: Vec<(&'static str, String)>,
    pub why_no_snippets: Option<&'static str>,
}

impl Adoption {
    /// `None` if nothing has won, or if the winner is the baseline, which is in use already.
    pub fn of(scenario: &ScenarioResult) -> Option<Self> {
        let (baseline, rivals) = scenario.setup.arms.split_first()?;
        let winner = rivals.iter().find(|arm| Some(arm.name.as_str()) == words::winner(scenario))?;
        let is_claude = |arm: &ArmSetup| arm.provider == Provider::Anthropic;
        let change = RequestChange::between(baseline, winner).filter(|_| is_claude(baseline) && is_claude(winner));
        let limit = steps::max_iterations(scenario, &winner.name);
        let mut snippets = Vec::new();
        if let Some(change) = &change {
            snippets =
                vec![("Python", snippets::python(change, limit)), ("TypeScript", snippets::typescript(change, limit))];
        }
        snippets.retain(|(_, code)| code.len() <= LONGEST_SNIPPET);
        let why_no_snippets = match &change {
            _ if !snippets.is_empty() => None,
            Some(_) => Some("The code is too long to show. results.json has each arm's request, in `setup.arms`."),
            None if is_claude(baseline) && is_claude(winner) => {
                Some("These results do not hold the requests. For code to paste, run again without `--no-transcripts`.")
            }
            None => Some("Code is offered only for Anthropic's SDKs."),
        };
        Some(Self {
            title: format!("Adopting {}", text::name(&winner.name)),
            steps: steps::all(scenario, baseline, winner, change.as_ref(), is_claude(winner)),
            snippets,
            why_no_snippets,
        })
    }
}

//! Transcripts, as many as fit in a share of the report.

use askama::Template;
use indexmap::IndexMap;

use super::fragments::Palette;
use crate::record::Case;
use crate::report::layout::figures::{counted, number, usd};
use crate::report::layout::table::at_most;
use crate::report::layout::text::{self, printable};
use crate::report::sheets::case_name;
use crate::report::words;
use crate::results::{ScenarioResult, Step, TrialResult};
use crate::util::files::clip;

const MOST_STEPS: usize = 300;
const LONGEST_TEXT: usize = 20_000;

#[derive(Template)]
#[template(path = "transcript.html")]
struct Transcript<'a> {
    class: String,
    title: String,
    facts: String,
    detail: Option<String>,
    steps: &'a [Step],
    steps_left_out: usize,
}

fn shown(text: &str) -> String {
    printable(&clip(text, LONGEST_TEXT))
}

/// One scenario's transcripts.
pub struct Transcripts {
    pub html: Vec<String>,
    /// Which trials have none here.
    pub left_out: String,
}

fn render(scenario: &ScenarioResult, trial: &TrialResult, palette: &Palette) -> Option<String> {
    let record = &trial.record;
    let steps = record.transcript.as_deref()?;
    let run = match (words::has_cases(scenario), words::is_simulated(scenario)) {
        (true, _) => format!("simulated, {} case", case_name(record.case)),
        (_, true) => format!("simulated, {}", words::status(record.status)),
        _ => words::status(record.status).to_owned(),
    };
    let transcript = Transcript {
        class: palette.class(&record.arm),
        title: format!("{}, {}, round {}", text::name(&record.arm), text::name(record.task.as_ref()?), record.round),
        facts: format!("{run}, {}", usd(trial.counts.cost_usd)),
        detail: record.detail.as_deref().or(record.reason.as_deref()).map(shown),
        steps: at_most(MOST_STEPS, steps),
        steps_left_out: steps.len().saturating_sub(MOST_STEPS),
    };
    Some(transcript.to_string())
}

/// Takes a trial from each arm in turn, failed ones first, until `room` bytes are used.
pub fn of(scenario: &ScenarioResult, palette: &Palette, mut room: usize) -> Transcripts {
    let trials = || scenario.trials.iter().filter(|trial| trial.record.task.is_some());
    let mut kept: Vec<&TrialResult> = trials().filter(|trial| trial.record.transcript.is_some()).collect();
    kept.sort_by_key(|trial| (trial.record.status.is_success(), trial.record.case != Case::Typical));
    let mut turns: IndexMap<&str, usize> = scenario.arms.iter().map(|arm| (arm.name.as_str(), 0)).collect();
    let mut queue = Vec::new();
    for trial in kept {
        let entry = turns.entry(&trial.record.arm);
        let arm = entry.index();
        let turn = entry.or_default();
        *turn += 1;
        queue.push((*turn, arm, trial));
    }
    queue.sort_by_key(|&(turn, arm, _)| (turn, arm));

    let mut missing: IndexMap<&str, usize> = turns.keys().map(|&arm| (arm, 0)).collect();
    // The simulator's low and high cases are no trials that a reader would miss.
    for trial in trials().filter(|trial| trial.record.case == Case::Typical || trial.record.transcript.is_some()) {
        *missing.entry(&trial.record.arm).or_default() += 1;
    }
    let (saved, mut html) = (queue.len(), Vec::new());
    for (_, arm, trial) in queue {
        let Some(transcript) = render(scenario, trial, palette).filter(|text| text.len() <= room) else { break };
        room -= transcript.len();
        missing[arm] -= 1;
        html.push((arm, transcript));
    }
    html.sort_by_key(|(arm, _)| *arm);

    let missing = missing.iter().filter(|(_, trials)| **trials > 0);
    let missing: Vec<_> =
        missing.map(|(arm, &trials)| format!("{} of {}", counted(trials, "trial"), text::name(arm))).collect();
    let which = if html.is_empty() { "No transcript is shown" } else { "Only the transcripts listed are shown" };
    let mut left_out = match missing.is_empty() {
        true => String::new(),
        false => format!("{which}. Left out: {}.", missing.join(", ")),
    };
    if saved > html.len() {
        left_out += &format!(" results.json holds {} more.", number((saved - html.len()) as f64));
    }
    Transcripts { html: html.into_iter().map(|(_, html)| html).collect(), left_out }
}

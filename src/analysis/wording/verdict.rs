//! A decision in words.

use jiff::civil::Date;

use super::reasons::only_by_caching;
use super::{steps, summaries};
use crate::analysis::compare::compare;
use crate::analysis::decide::{Decision, Flaw};
use crate::analysis::next_step;
use crate::analysis::study::Study;
use crate::record::Origin;
use crate::results::{ArmResult, Bounds, Eligibility, Grade, Objective, Setup, Status, Verdict};
use crate::util::decimal::float;
use crate::util::words::{listed, per_thousand, percent, seconds};

pub fn verdict(study: &Study, arms: &[ArmResult], decision: &Decision, recorded: Option<Date>) -> Verdict {
    let (setup, firm) = (study.setup, decision.is_firm(study));
    let (headline, claim) = Writer { study, arms }.describe(decision);
    let winner = decision.winner().map(|arm| arms[arm].name.clone());
    let origin = match (setup.provenance.origin, recorded) {
        (_, None) => String::new(),
        (Origin::Simulated, _) => " (estimated by simulation)".to_owned(),
        (Origin::Rehearsal, _) => " (estimated by a served simulator)".to_owned(),
        (Origin::Live, Some(date)) => format!(" (measured {date})"),
    };
    let scope = match setup.tasks_left_out {
        0 => String::new(),
        left_out => format!(", over {} of its {} tasks", setup.tasks.len(), setup.tasks.len() + left_out),
    };
    let cause = only_by_caching(study, arms, decision).map(|cause| format!(" {cause}")).unwrap_or_default();
    let next = next_step::of(study, decision).map(|action| steps::next_step(setup, action));
    Verdict {
        outcome: decision.outcome(study),
        estimated: !setup.provenance.origin.is_measured(),
        firm,
        chance: decision.chance(study, arms),
        headline: winner.as_ref().map_or(headline, |arm| format!("{} {arm}", if firm { "Use" } else { "Probably" })),
        winner,
        summary: format!("{}{origin}{scope}: {claim}.{cause}{}", setup.label(), against_the_log(setup, arms)),
        next_step: next.as_ref().map(ToString::to_string),
        next,
    }
}

pub fn kind_of_range(study: &Study) -> &'static str {
    if study.is_simulated() { "80% range" } else { "95% CI" }
}

/// The ends of a range of ratios, as in "54% to 70% less" or "47% less to 15% more"; `None` if they look alike.
fn less_or_more(Bounds { low, high }: Bounds) -> Option<String> {
    let (from, to) = (percent(low - 1.0), percent(high - 1.0));
    if low < 1.0 && high > 1.0 {
        return Some(format!("{from} less to {to} more"));
    }
    (from != to).then(|| if low < 1.0 { format!("{to} to {from} less") } else { format!("{from} to {to} more") })
}

/// Sets what a log recorded beside the scenario that was made of it.
fn against_the_log(setup: &Setup, arms: &[ArmResult]) -> String {
    const NEARLY_ALL: f64 = 0.9;
    let mut said = String::new();
    let recorded = setup.from_log.cost_per_task_usd.filter(|_| setup.tasks_left_out == 0);
    if let Some((recorded, baseline)) = recorded.zip(arms.first())
        && let Some(here) = baseline.cost_per_task_usd
    {
        let (recorded, name, here) = (per_thousand(recorded), &baseline.name, per_thousand(here));
        said += &format!(" The log recorded {recorded} per 1,000 tasks, where {name} costs {here} here.");
    }
    if let Some(share) = setup.from_log.share_of_bill.filter(|share| share.0 < NEARLY_ALL) {
        said += &format!(" This scenario covers only {} of the log's dollars.", percent(share.0));
    }
    said
}

struct Writer<'s, 'a> {
    study: &'s Study<'a>,
    arms: &'s [ArmResult],
}

impl Writer<'_, '_> {
    /// The headline, where no arm wins, and the claim.
    fn describe(&self, decision: &Decision) -> (String, String) {
        let name = |arm: usize| &self.arms[arm].name;
        let margin = percent(self.study.setup.margin.0);
        let (headline, claim): (&str, String) = match *decision {
            Decision::Invalid(arm, flaw) => ("Not a fair comparison", self.flaw(&self.arms[arm], flaw)),
            Decision::NoTrials => ("No result yet", "no round was finished, so there is nothing to compare".into()),
            Decision::NotRecorded => {
                ("Record the fixtures", "its fixtures are stale or missing, so there is nothing to compare".into())
            }
            Decision::SingleArm => ("One arm, nothing to compare", self.alone(0)),
            Decision::Unpriced => {
                let unpriced = self.arms.iter().filter(|arm| arm.eligibility == Eligibility::Unpriced);
                let names = listed(unpriced.map(|arm| &arm.name));
                ("Cost unknown", format!("the cost of {names} is unknown, because the price book lacks a rate"))
            }
            Decision::NoArmWorks => ("No arm works", self.why_ineligible()),
            Decision::OnlyOneWorks { arm, .. } => (
                &format!("Only {} finished", name(arm)),
                format!("{}, while {}", self.alone(arm), self.why_ineligible()),
            ),
            Decision::LessAccurate { wrong, accurate, .. } => {
                (&format!("{} is right less often", name(wrong)), self.on_accuracy([wrong, accurate]))
            }
            Decision::TooFewRounds { leader, rival, needed } => {
                let (claim, rounds) = (self.contrast(leader, rival), self.study.whole_rounds);
                (
                    "Too few rounds to tell",
                    format!("{claim}, but a verdict needs {needed} rounds and this has {rounds}"),
                )
            }
            Decision::TooClose { leader, rival, beaten: Some(beaten) } => (
                &format!("Use {} or {}", name(leader), name(rival)),
                format!("{}; {} cannot yet be told from {}", self.contrast(leader, beaten), name(leader), name(rival)),
            ),
            Decision::TooClose { leader, rival, .. } => {
                ("Too close to call", format!("{}, which is too close to call", self.contrast(leader, rival)))
            }
            Decision::Same { leader, rival } => {
                ("No real difference", format!("{}, which is the same within {margin}", self.contrast(leader, rival)))
            }
            Decision::Winner { leader, rival, ref level, in_doubt, chance } => {
                let proviso = match (in_doubt.filter(|_| chance.is_none()), listed(level.iter().map(|arm| name(*arm))))
                {
                    (Some(other), _) => format!(", though {} could do as well within the assumed range", name(other)),
                    (None, level) if level.is_empty() => level,
                    (None, level) => format!(", with {level} within {margin} of {}", name(leader)),
                };
                let best = self.by_objective("cheapest", "fastest");
                let chance = chance.map(|chance| {
                    format!("; the chance that {} is {best} is {}", name(leader), summaries::chance(chance))
                });
                ("", self.contrast(leader, rival) + &proviso + &chance.unwrap_or_default())
            }
        };
        (headline.to_owned(), claim)
    }

    fn flaw(&self, ArmResult { name, totals, .. }: &ArmResult, flaw: Flaw) -> String {
        let (unanswered, calls) = (totals.unanswered_calls, totals.tool_calls);
        match flaw {
            Flaw::ModeUnused => format!("{name} called tools but never from code, so it did not test its mode"),
            Flaw::TooManyUnanswered => {
                format!("the recording had no result for {unanswered} of the {calls} calls that {name} made")
            }
            Flaw::EveryCallFailed => {
                format!("every tool call of {name} came back as an error, so it did not do the work")
            }
        }
    }

    fn why_ineligible(&self) -> String {
        let why = |(index, arm): (usize, &ArmResult)| {
            let (what, status) = match arm.eligibility {
                Eligibility::Infeasible => ("is infeasible", Status::Infeasible),
                Eligibility::Unfinished => ("did not finish", Status::Unfinished),
                Eligibility::LessAccurate => ("gave no right answer", Status::Finished(Grade::Failed)),
                _ => return None,
            };
            let reason = self.study.arms[index].series.first_with(status).and_then(|trial| trial.reason.as_ref());
            Some(format!("{} {what}{}", arm.name, reason.map(|reason| format!(" ({reason})")).unwrap_or_default()))
        };
        listed(self.arms.iter().enumerate().filter_map(why))
    }

    fn on_accuracy(&self, pair: [usize; 2]) -> String {
        let per_correct = match pair.map(|arm| self.arms[arm].cost_per_correct_usd.map(per_thousand)) {
            [Some(a), Some(b)] => format!(", so 1,000 correct answers cost {a} against {b}"),
            _ => String::new(),
        };
        let ([name, other], [a, b]) = (pair.map(|arm| &self.arms[arm].name), pair.map(|arm| &self.study.arms[arm]));
        let though = if a.score < b.score { self.by_objective(" is cheaper but", " is faster but") } else { "" };
        let [rate, other_rate] = [a.series.successes(), b.series.successes()];
        format!("{name}{though} succeeded less often than {other} ({rate} against {other_rate}){per_correct}")
    }

    fn by_objective(&self, cost: &'static str, latency: &'static str) -> &'static str {
        if self.study.objective == Objective::Cost { cost } else { latency }
    }

    fn alone(&self, arm: usize) -> String {
        format!("{} {} {}", self.arms[arm].name, self.by_objective("costs", "takes"), self.figures(&[arm]))
    }

    /// "programmatic costs 63% less than direct (95% CI 54% to 70% less), $31.20 against $84.10 per 1,000 tasks…"
    ///
    /// The baseline is always the arm that is compared against, so that the range is the one in the tables.
    fn contrast(&self, leader: usize, rival: usize) -> String {
        let pair = if leader == 0 { [rival, leader] } else { [leader, rival] };
        let comparison = compare(self.study, pair[1], pair[0]);
        let ratio = comparison.ratio.unwrap_or(1.0);
        let (size, direction) = (percent(1.0 - ratio), if ratio > 1.0 { "more" } else { "less" });
        let bounds = comparison.interval.or(comparison.range).and_then(less_or_more);
        let bounds = bounds.map(|ends| format!(" ({} {ends})", kind_of_range(self.study))).unwrap_or_default();
        let (verb, time) = (self.by_objective("costs", "takes"), self.by_objective("", " time"));
        let (ours, theirs) = (comparison.arm, comparison.baseline);
        format!("{ours} {verb} {size} {direction}{time} than {theirs}{bounds}, {}", self.figures(&pair))
    }

    /// The cost or time of each of these arms, and how often each passed.
    fn figures(&self, arms: &[usize]) -> String {
        let arms = || arms.iter().map(|arm| &self.arms[*arm]);
        let figure = |arm: &ArmResult| match self.study.objective {
            Objective::Cost => arm.cost_per_task_usd.map(per_thousand),
            Objective::Latency => arm.per_task.latency_ms.map(|time| seconds(float(time))),
        };
        let figures: Vec<String> = arms().map(|arm| figure(arm).unwrap_or("an unknown amount".to_owned())).collect();
        let unit = match self.study.objective {
            Objective::Cost => format!("per 1,000 tasks {}", self.study.setup.basis()),
            Objective::Latency => "a task".to_owned(),
        };
        let passes = match arms().map(|arm| Some(format!("{}/{}", arm.passed?, arm.graded))).collect::<Option<Vec<_>>>()
        {
            Some(counts) => format!(", passing {}", counts.join(" and ")),
            None if self.study.is_simulated() => String::new(),
            None => ", with answers not graded".to_owned(),
        };
        format!("{} {unit}{passes}", figures.join(" against "))
    }
}

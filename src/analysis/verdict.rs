//! Puts a decision into words.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::compare::{compare, ratio, rounds_for_verdict};
use super::decide::{Decision, Flaw, Ranking};
use super::study::Study;
use crate::cost::billing;
use crate::results::{ArmResult, Eligibility, Finding, Objective, Outcome, Status, Verdict};
use crate::util::decimal::float;
use crate::util::words::{change_between, counted, listed, per_thousand, percent, seconds, usd};

pub(super) struct Writer<'s, 'a> {
    pub study: &'s Study<'a>,
    pub arms: &'s [ArmResult],
    pub label: &'s str,
    pub recorded: Option<Date>,
}

impl Writer<'_, '_> {
    pub fn verdict(&self, decision: &Decision) -> Verdict {
        let name = |arm: &usize| &self.arms[*arm].name;
        match decision {
            Decision::Invalid(arm, Flaw::ModeUnused) => {
                let claim = format!("{} called tools but never from code, so it did not test its mode", name(arm));
                let causes = "The likely causes: a gateway or proxy dropped `allowed_callers`; the model has no programmatic \
                              calling; the platform lacks it (Bedrock, Google Cloud); or the tools that the task needs are set \
                              to `caller: direct`.";
                Verdict {
                    next_step: Some(causes.to_owned()),
                    ..self.say(Outcome::Invalid, "Not a fair comparison", claim)
                }
            }
            Decision::Invalid(arm, Flaw::TooManyUnanswered) => {
                let totals = &self.arms[*arm].totals;
                let claim = format!(
                    "the recording had no result for {} of the {} calls that {} made",
                    totals.unanswered_calls,
                    totals.tool_calls,
                    name(arm)
                );
                let fix = "Give those tools a real source, or record traffic that holds these calls.";
                Verdict {
                    next_step: Some(fix.to_owned()),
                    ..self.say(Outcome::Invalid, "Not a fair comparison", claim)
                }
            }
            Decision::Invalid(arm, Flaw::EveryCallFailed) => {
                let claim =
                    format!("every tool call of {} came back as an error, so it did not do the work", name(arm));
                Verdict {
                    next_step: Some(
                        "The transcripts show the errors. Mend the tool, and record again with --fresh.".to_owned(),
                    ),
                    ..self.say(Outcome::Invalid, "Not a fair comparison", claim)
                }
            }
            Decision::NoTrials => self.without_trials(),
            Decision::SingleArm => {
                let claim = format!("{} {} {}{}", name(&0), self.verb(), self.figures(&[0]), self.pass_counts(&[0]));
                self.say(Outcome::SingleArm, "One arm, nothing to compare", claim)
            }
            Decision::Unpriced => {
                let models =
                    self.arms.iter().filter(|arm| arm.eligibility == Eligibility::Unpriced).map(|arm| &arm.name);
                self.say(
                    Outcome::Inconclusive,
                    "Cost unknown",
                    format!("the cost of {} is unknown, for want of a price", listed(models)),
                )
            }
            Decision::NoArmWorks => {
                let outcome = if self.arms.len() == 1 { Outcome::SingleArm } else { Outcome::Inconclusive };
                self.say(outcome, "No arm works", self.why_ineligible())
            }
            Decision::OnlyOneWorks(arm) => {
                let claim =
                    format!("{} {} {}, while {}", name(arm), self.verb(), self.figures(&[*arm]), self.why_ineligible());
                // An arm that was cut off might finish under another cap, and at any cost.
                if self.arms.iter().any(|arm| arm.eligibility == Eligibility::Unfinished) {
                    return self.say(Outcome::Inconclusive, &format!("Only {} finished", name(arm)), claim);
                }
                let works = |other: usize| {
                    self.study.arm_extremes(other).map(|cases| cases.map(|case| case.series.does_every_task()))
                };
                let firm =
                    (0..self.arms.len()).all(|other| works(other).is_none_or(|works| works == [other == *arm; 2]));
                self.crown(*arm, firm, claim)
            }
            Decision::LessAccurate { wrong, accurate, accurate_wins } => {
                self.on_accuracy(*wrong, *accurate, *accurate_wins)
            }
            Decision::Ranked(ranking) if self.study.is_simulated() => self.estimated(ranking),
            Decision::Ranked(ranking) => self.measured(ranking),
        }
    }

    fn why_ineligible(&self) -> String {
        let why = |(index, arm): (usize, &ArmResult)| {
            let (what, status) = match arm.eligibility {
                Eligibility::Infeasible => ("is infeasible", Status::Infeasible),
                Eligibility::Unfinished => ("did not finish", Status::Unfinished),
                Eligibility::LessAccurate => ("gave no right answer", Status::Finished(crate::results::Grade::Failed)),
                _ => return None,
            };
            let reason = self.study.arm(index).series.first_with(status).and_then(|trial| trial.reason.as_ref());
            Some(format!("{} {what}{}", arm.name, reason.map(|reason| format!(" ({reason})")).unwrap_or_default()))
        };
        listed(self.arms.iter().enumerate().filter_map(why))
    }

    fn on_accuracy(&self, wrong: usize, accurate: usize, accurate_wins: bool) -> Verdict {
        let pair = [wrong, accurate];
        let per_correct = match pair.map(|arm| self.arms[arm].cost_per_correct_usd.map(per_thousand)) {
            [Some(a), Some(b)] => format!(", so 1,000 correct answers cost {a} against {b}"),
            _ => String::new(),
        };
        let ([name, other], [a, b]) = (pair.map(|arm| &self.arms[arm].name), pair.map(|arm| self.study.arm(arm)));
        let though = if a.score() < b.score() { format!(" is {} but", self.better()) } else { String::new() };
        let [rate, other_rate] = [a.series.successes(), b.series.successes()];
        let claim =
            format!("{name}{though} succeeded less often than {other} ({rate} against {other_rate}){per_correct}");
        if accurate_wins {
            return self.crown(accurate, !self.study.is_simulated(), claim);
        }
        let look = format!("Read the failed trials of {name}: price alone does not make it the winner.");
        Verdict {
            next_step: Some(look),
            ..self.say(Outcome::Inconclusive, &format!("{name} is right less often"), claim)
        }
    }

    fn without_trials(&self) -> Verdict {
        let setup = self.study.setup;
        let outcome = if self.arms.len() == 1 { Outcome::SingleArm } else { Outcome::TooFewRounds };
        if setup.stale.iter().all(|stale| stale.tolerated) {
            return self.say(
                outcome,
                "No result yet",
                "no round was finished, so there is nothing to compare".to_owned(),
            );
        }
        let verdict = self.say(
            outcome,
            "Record the fixtures",
            "its fixtures are stale or missing, so there is nothing to compare".to_owned(),
        );
        Verdict { next_step: Some(format!("Record them: {}", setup.record_command)), ..verdict }
    }

    fn measured(&self, ranking: &Ranking) -> Verdict {
        let (foil, against_foil) = ranking.main_rival();
        let claim = self.contrast(ranking.leader, *foil);
        if ranking.rival(Finding::TooFewRounds).or(ranking.rival(Finding::NotComparable)).is_some() {
            let rounds = self.study.typical.whole_rounds;
            let needed = rounds_for_verdict(self.study).max(rounds + 1);
            let claim = format!("{claim}, but a verdict needs {needed} rounds and this has {rounds}");
            let step = self.more_rounds(needed, "would allow a verdict");
            return Verdict {
                next_step: Some(step),
                ..self.say(Outcome::TooFewRounds, "Too few rounds to tell", claim)
            };
        }
        if let Some((rival, _)) = ranking.rival(Finding::Inconclusive) {
            let (headline, claim) = match against_foil.finding {
                Finding::Lower => (
                    format!("Use {} or {}", self.arms[ranking.leader].name, self.arms[*rival].name),
                    format!("{claim}, but cannot yet be told from {}", self.arms[*rival].name),
                ),
                _ => (
                    "Too close to call".to_owned(),
                    format!("{}, which is within the noise", self.contrast(ranking.leader, *rival)),
                ),
            };
            return Verdict {
                next_step: Some(self.to_settle(ranking.leader, *rival)),
                ..self.say(Outcome::Inconclusive, &headline, claim)
            };
        }
        self.settled(ranking, claim)
    }

    fn estimated(&self, ranking: &Ranking) -> Verdict {
        let (foil, against_foil) = ranking.main_rival();
        let claim = self.contrast(ranking.leader, *foil);
        let Some((rival, _)) =
            ranking.rivals.iter().find(|(_, c)| !matches!(c.finding, Finding::Lower | Finding::Same))
        else {
            return self.settled(ranking, claim);
        };
        let doubt = format!("though {} could be {} within the assumed range", self.arms[*rival].name, self.better());
        let verdict = self.crown(ranking.leader, false, format!("{claim}, {doubt}"));
        let is_close = against_foil.ratio.is_none_or(|ratio| ratio * (1.0 + self.study.setup.margin.0) >= 1.0);
        if is_close {
            Verdict { outcome: Outcome::Inconclusive, headline: "Too close to call".to_owned(), ..verdict }
        } else {
            verdict
        }
    }

    /// Every rival is either clearly behind the best, or level with it.
    fn settled(&self, ranking: &Ranking, claim: String) -> Verdict {
        let level = ranking.rivals.iter().filter(|(_, comparison)| comparison.finding == Finding::Same);
        let level = listed(level.map(|(arm, _)| &self.arms[*arm].name));
        let margin = percent(self.study.setup.margin.0);
        match (ranking.main_rival().1.finding, level.is_empty()) {
            (Finding::Same, _) => {
                let verdict = self.say(
                    Outcome::Same,
                    "No real difference",
                    format!("{claim}, which is the same within {margin}"),
                );
                Verdict { firm: true, ..verdict }
            }
            (_, true) => self.crown(ranking.leader, true, claim),
            (_, false) => self.crown(ranking.leader, true, format!("{claim}, with {level} within {margin} of it")),
        }
    }

    fn crown(&self, arm: usize, firm: bool, claim: String) -> Verdict {
        let name = &self.arms[arm].name;
        let verdict = self.say(Outcome::Winner, &format!("{} {name}", if firm { "Use" } else { "Probably" }), claim);
        let rounds = rounds_for_verdict(self.study);
        let price = self.price_of(rounds).map(|price| format!(" for about {}", usd(price))).unwrap_or_default();
        let step = || {
            format!(
                "A live run of {} should settle it{price}: {}",
                counted(rounds, "round"),
                self.command(rounds, rounds)
            )
        };
        Verdict { winner: Some(name.clone()), firm, next_step: (!firm).then(step), ..verdict }
    }

    fn say(&self, outcome: Outcome, headline: &str, claim: String) -> Verdict {
        let origin = match (self.study.is_simulated(), self.recorded) {
            (_, None) => String::new(),
            (true, _) => " (estimated by simulation)".to_owned(),
            _ if !self.study.setup.origin.is_measured() => " (estimated by a served simulator)".to_owned(),
            (false, Some(date)) => format!(" (measured {date})"),
        };
        let setup = self.study.setup;
        let scope = match setup.tasks_left_out {
            0 => String::new(),
            left_out => format!(", over {} of its {} tasks", setup.tasks.len(), setup.tasks.len() + left_out),
        };
        Verdict {
            outcome,
            winner: None,
            estimated: !setup.origin.is_measured(),
            firm: false,
            headline: headline.to_owned(),
            summary: format!("{}{origin}{scope}: {claim}.", self.label),
            next_step: None,
        }
    }

    fn verb(&self) -> &'static str {
        if self.study.objective == Objective::Cost { "costs" } else { "takes" }
    }

    fn better(&self) -> &'static str {
        if self.study.objective == Objective::Cost { "cheaper" } else { "faster" }
    }

    /// "programmatic costs 63% less than direct (95% CI -70% to -54%), $31.20 against $84.10 per 1,000 tasks…"
    ///
    /// The baseline is always the arm that is compared against, so that the range is the one in the tables.
    fn contrast(&self, leader: usize, rival: usize) -> String {
        let (arm, other) = if leader == 0 { (rival, leader) } else { (leader, rival) };
        let comparison = compare(self.study, other, arm);
        let size = comparison.ratio.map(|ratio| format!("{} ", percent(1.0 - ratio))).unwrap_or_default();
        let less = if comparison.ratio.is_some_and(|ratio| ratio > 1.0) { "more" } else { "less" };
        let time = if self.study.objective == Objective::Cost { "" } else { " time" };
        let bounds = match (comparison.interval, comparison.range) {
            (Some(interval), _) => format!(" (95% CI {})", change_between(interval.low, interval.high)),
            (_, Some(range)) => format!(" (range {})", change_between(range.low, range.high)),
            _ => String::new(),
        };
        let pair = [arm, other];
        let [ours, theirs] = pair.map(|arm| &self.arms[arm].name);
        format!(
            "{ours} {} {size}{less}{time} than {theirs}{bounds}, {}{}",
            self.verb(),
            self.figures(&pair),
            self.pass_counts(&pair)
        )
    }

    fn figures(&self, arms: &[usize]) -> String {
        let figure = |arm: &usize| match self.study.objective {
            Objective::Cost => self.arms[*arm].cost_per_task_usd.map(per_thousand),
            Objective::Latency => self.arms[*arm].per_task.latency_ms.map(|time| seconds(float(time))),
        };
        let figures: Vec<String> =
            arms.iter().map(|arm| figure(arm).unwrap_or_else(|| "an unknown amount".to_owned())).collect();
        match self.study.objective {
            Objective::Cost => format!("{} per 1,000 tasks {}", figures.join(" against "), self.study.at_basis()),
            Objective::Latency => format!("{} a task", figures.join(" against ")),
        }
    }

    fn pass_counts(&self, arms: &[usize]) -> String {
        let count = |arm: &usize| Some(format!("{}/{}", self.arms[*arm].passed?, self.arms[*arm].graded));
        match arms.iter().map(count).collect::<Option<Vec<_>>>() {
            Some(counts) => format!(", passing {}", counts.join(" and ")),
            None if self.study.is_simulated() => String::new(),
            None => ", with answers not graded".to_owned(),
        }
    }

    fn to_settle(&self, best: usize, rival: usize) -> String {
        let study = self.study;
        let needed = ratio(study, rival, best).and_then(|(ratio, _)| {
            ratio.rounds_to_decide(study.typical.whole_rounds, study.setup.margin.0, study.error_rate())
        });
        match needed {
            None => {
                "The difference is so near the margin that no affordable run would settle it; choose on other grounds."
                    .to_owned()
            }
            Some(needed) => self.more_rounds(needed, "would settle it"),
        }
    }

    fn more_rounds(&self, total: u32, effect: &str) -> String {
        let more = total.saturating_sub(self.study.typical.whole_rounds).max(1);
        let price = self.price_of(more).map(|price| format!(", for about {},", usd(price))).unwrap_or_default();
        format!("About {}{price} {effect}: {}", counted(more, "more round"), self.command(total, more))
    }

    /// What so many live rounds cost at list price.
    fn price_of(&self, rounds: u32) -> Option<Decimal> {
        let cells = self.study.typical.arms.iter().flat_map(|arm| &arm.cells).filter(|cell| !cell.finished.is_empty());
        let means = cells.map(|cell| cell.mean(|seen| seen.counts.cost_usd));
        Some(billing::sum(means)? * Decimal::from(rounds))
    }

    fn command(&self, total: u32, to_pay: u32) -> String {
        let budget = self.price_of(to_pay).map(super::budget_for).filter(|budget| *budget > super::DEFAULT_BUDGET);
        format!(
            "{} --rounds {total}{}",
            self.study.setup.live_command,
            budget.map(|usd| format!(" --budget {usd}")).unwrap_or_default()
        )
    }
}

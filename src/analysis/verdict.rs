//! Puts a decision into words.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::compare::ratio;
use super::decide::{Decision, Ranking};
use super::stats::{FEWEST_PAIRS, fewest_rounds, pairs_by_task};
use super::study::Study;
use crate::cost::billing;
use crate::results::{ArmResult, Comparison, Finding, Objective, Outcome, Verdict};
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
            Decision::ModeUnused(arm) => {
                let claim = format!("{} called tools but never from code, so it did not test its mode", name(arm));
                let causes = "The likely causes: a gateway or proxy dropped `allowed_callers`; the model has no programmatic \
                              calling; the platform lacks it (Bedrock, Google Cloud); or the tools that the task needs are set \
                              to `caller: direct`.";
                Verdict {
                    next_step: Some(causes.to_owned()),
                    ..self.say(Outcome::Invalid, "Not a fair comparison", claim)
                }
            }
            Decision::TooManyUnanswered(arm) => {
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
            Decision::NoTrials => self.without_trials(),
            Decision::SingleArm => {
                let arm = &self.arms[0];
                let claim = match &arm.infeasible {
                    Some(reason) => format!("{} is infeasible ({reason})", arm.name),
                    None => format!("{} {} {}{}", arm.name, self.verb(), self.figures(&[0]), self.pass_counts(&[0])),
                };
                self.say(Outcome::SingleArm, "One arm, nothing to compare", claim)
            }
            Decision::Unpriced => {
                let models = self.arms.iter().filter(|arm| arm.cost_per_task_usd.is_none()).map(|arm| &arm.name);
                self.say(
                    Outcome::Inconclusive,
                    "Cost unknown",
                    format!("the cost of {} is unknown, for want of a price", listed(models)),
                )
            }
            Decision::NoArmWorks => {
                self.say(Outcome::Inconclusive, "No arm works", "no arm finished a task correctly".to_owned())
            }
            Decision::OnlyFeasible(arm) => {
                let others = self
                    .arms
                    .iter()
                    .filter_map(|arm| Some(format!("{} is infeasible ({})", arm.name, arm.infeasible.as_ref()?)));
                let claim = format!(
                    "only {} can do the tasks, and it {} {}, while {}",
                    name(arm),
                    self.verb(),
                    self.figures(&[*arm]),
                    listed(others)
                );
                let holds = |case: usize| {
                    self.study.arm_extremes(case).map(|cases| cases.map(|case| case.infeasible().is_some()))
                };
                let firm = (0..self.arms.len())
                    .all(|other| holds(other).is_none_or(|infeasible| infeasible == [other != *arm; 2]));
                self.crown(*arm, firm, claim)
            }
            Decision::LessAccurate { wrong, accurate, accurate_wins } => {
                self.on_accuracy(*wrong, *accurate, *accurate_wins)
            }
            Decision::Ranked(ranking) if self.study.is_simulated() => self.estimated(ranking),
            Decision::Ranked(ranking) => self.measured(ranking),
        }
    }

    fn on_accuracy(&self, wrong: usize, accurate: usize, accurate_wins: bool) -> Verdict {
        let pair = [wrong, accurate];
        let per_correct = match pair.map(|arm| self.arms[arm].cost_per_correct_usd.map(per_thousand)) {
            [Some(a), Some(b)] => format!(", so 1,000 correct answers cost {a} against {b}"),
            _ => String::new(),
        };
        let ([name, other], [a, b]) = (pair.map(|arm| &self.arms[arm].name), pair.map(|arm| self.study.arm(arm)));
        let though = if a.score() < b.score() { format!(" is {} but", self.better()) } else { String::new() };
        let [(good, all), (other_good, other_all)] = [a.successes(), b.successes()];
        let claim = format!(
            "{name}{though} succeeded less often than {other} ({good}/{all} against {other_good}/{other_all}){per_correct}"
        );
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
        let (foil, against_foil) = ranking.foil();
        let claim = self.contrast(ranking.best, *foil, against_foil);
        if let Some((_, comparison)) = ranking.rival(Finding::TooFewRounds).or(ranking.rival(Finding::NotComparable)) {
            let unit = if pairs_by_task(self.study.setup.tasks.len()) { "task" } else { "round" };
            let claim =
                format!("{claim}, but a verdict needs {FEWEST_PAIRS} {unit}s and this has {}", comparison.pairs);
            let step = self.more_rounds(
                fewest_rounds(self.study.setup.tasks.len()).max(self.study.typical.whole_rounds + 1),
                "would allow a verdict",
            );
            return Verdict {
                next_step: Some(step),
                ..self.say(Outcome::TooFewRounds, "Too few rounds to tell", claim)
            };
        }
        if let Some((rival, comparison)) = ranking.rival(Finding::Inconclusive) {
            let (headline, claim) = match against_foil.finding {
                Finding::Lower => (
                    format!("Use {} or {}", self.arms[ranking.best].name, self.arms[*rival].name),
                    format!("{claim}, but cannot yet be told from {}", self.arms[*rival].name),
                ),
                _ => (
                    "Too close to call".to_owned(),
                    format!("{}, which is within the noise", self.contrast(ranking.best, *rival, comparison)),
                ),
            };
            return Verdict {
                next_step: Some(self.to_settle(ranking.best, *rival)),
                ..self.say(Outcome::Inconclusive, &headline, claim)
            };
        }
        self.settled(ranking, claim)
    }

    fn estimated(&self, ranking: &Ranking) -> Verdict {
        let (foil, against_foil) = ranking.foil();
        let claim = self.contrast(ranking.best, *foil, against_foil);
        let Some((rival, _)) =
            ranking.rivals.iter().find(|(_, c)| !matches!(c.finding, Finding::Lower | Finding::Same))
        else {
            return self.settled(ranking, claim);
        };
        let doubt = format!("though {} could be {} within the assumed range", self.arms[*rival].name, self.better());
        let verdict = self.crown(ranking.best, false, format!("{claim}, {doubt}"));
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
        match (ranking.foil().1.finding, level.is_empty()) {
            (Finding::Same, _) => {
                let verdict = self.say(
                    Outcome::Same,
                    "No real difference",
                    format!("{claim}, which is the same within {margin}"),
                );
                Verdict { firm: true, ..verdict }
            }
            (_, true) => self.crown(ranking.best, true, claim),
            (_, false) => self.crown(ranking.best, true, format!("{claim}, with {level} within {margin} of it")),
        }
    }

    fn crown(&self, arm: usize, firm: bool, claim: String) -> Verdict {
        let name = &self.arms[arm].name;
        let verdict = self.say(Outcome::Winner, &format!("{} {name}", if firm { "Use" } else { "Probably" }), claim);
        let rounds = fewest_rounds(self.study.setup.tasks.len());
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
            _ if self.study.setup.from_simulator => " (estimated by a served simulator)".to_owned(),
            (false, Some(date)) => format!(" (measured {date})"),
        };
        Verdict {
            outcome,
            winner: None,
            estimated: self.study.is_simulated() || self.study.setup.from_simulator,
            firm: false,
            headline: headline.to_owned(),
            summary: format!("{}{origin}: {claim}.", self.label),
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
    fn contrast(&self, arm: usize, other: usize, comparison: &Comparison) -> String {
        let size = comparison.ratio.map(|ratio| format!("{} ", percent(1.0 - ratio))).unwrap_or_default();
        let less = if self.study.objective == Objective::Cost { "less" } else { "less time" };
        let bounds = match (comparison.interval, comparison.range) {
            (Some(interval), _) => format!(" (95% CI {})", change_between(interval.low, interval.high)),
            (_, Some(range)) => format!(" (range {})", change_between(range.low, range.high)),
            _ => String::new(),
        };
        let pair = [arm, other];
        let [ours, theirs] = pair.map(|arm| &self.arms[arm].name);
        format!(
            "{ours} {} {size}{less} than {theirs}{bounds}, {}{}",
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
        let needed = ratio(study, &study.arm(rival), &study.arm(best))
            .and_then(|(ratio, pairs)| Some((ratio.pairs_to_decide(study.setup.margin.0, study.error_rate())?, pairs)));
        match needed {
            None => {
                "The difference is so near the margin that no affordable run would settle it; choose on other grounds."
                    .to_owned()
            }
            Some((needed, pairs)) if pairs_by_task(study.setup.tasks.len()) => {
                let rounds = (study.typical.whole_rounds.max(1) * needed).div_ceil(pairs);
                let step = self.more_rounds(rounds, "would settle it if the noise is between runs");
                format!(
                    "If the tasks themselves disagree, it takes about {} like these. {step}",
                    counted(needed - pairs, "more task")
                )
            }
            Some((needed, _)) => self.more_rounds(needed, "would settle it"),
        }
    }

    fn more_rounds(&self, total: u32, effect: &str) -> String {
        let more = total.saturating_sub(self.study.typical.whole_rounds).max(1);
        let price = self.price_of(more).map(|price| format!(", for about {},", usd(price))).unwrap_or_default();
        format!("About {}{price} {effect}: {}", counted(more, "more round"), self.command(total, more))
    }

    /// What so many live rounds cost at list price.
    fn price_of(&self, rounds: u32) -> Option<Decimal> {
        let cells = self.study.typical.arms.iter().flat_map(|arm| &arm.by_task).filter(|cell| !cell.is_empty());
        let means = cells
            .map(|cell| Some(billing::sum(cell.iter().map(|seen| seen.counts.cost_usd))? / Decimal::from(cell.len())));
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

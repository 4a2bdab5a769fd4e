//! The sentences of `check`. None quotes a prompt, a result or an answer, since they go into pull requests.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rust_decimal::{Decimal, dec};

use super::pairs::Pair;
use crate::api::Settings;
use crate::record::changes::{self, Cause, ResultSizes, system_text};
use crate::record::{Answer, Handling, Origin, Trial};
use crate::results::{Check, CheckedScenario, TaskSetup};
use crate::scenario::Volume;
use crate::util::decimal::float;
use crate::util::words::{amount, counted, grouped, listed, percent, usd};

/// The name of what is left of the difference between two simulations once each cause is priced, and what happened.
pub(super) fn new_simulation(has_new_solution: bool) -> (&'static str, &'static str) {
    match has_new_solution {
        true => ("solutions", "The solutions or the simulator's assumptions have changed"),
        false => ("tool results", "The solutions are the same, but what their tools return has changed"),
    }
}

/// A cause's name in the file of accepted changes, and what happened, given the trials that it touches.
pub(super) fn cause(cause: &Cause, pairs: &[&Pair], sizes: &IndexMap<String, ResultSizes>) -> (String, String) {
    let mut trials = Vec::new();
    for pair in pairs {
        let mut today = changes::conversations(&pair.today);
        for (number, then) in changes::conversations(&pair.recorded) {
            let Some(now) = today.remove(&number) else { continue };
            if changes::of_conversation(&then, &now).contains(cause) {
                trials.push((then, now));
            }
        }
    }
    let growth = |size: &dyn Fn(&Trial) -> usize| {
        let (then, now) = trials.iter().fold((0, 0), |sums, (then, now)| (sums.0 + size(then), sums.1 + size(now)));
        length(then, now)
    };
    match cause {
        Cause::SystemPrompt => {
            let growth = growth(&|trial| system_text(&trial.settings).len());
            ("system prompt".to_owned(), format!("The system prompt {growth}"))
        }
        Cause::ToolRemoved(name) => (format!("removed tool {name}"), format!("The tool `{name}` is gone")),
        Cause::ToolAdded(name) => (format!("new tool {name}"), format!("The tool `{name}` is new")),
        Cause::Definition(name) => {
            let growth = growth(&|trial| definition_bytes(&trial.settings, name));
            (format!("definition of {name}"), format!("The definition of `{name}` {growth}"))
        }
        Cause::Settings => {
            let fields: BTreeSet<_> =
                trials.iter().flat_map(|(then, now)| changed_fields(&then.settings, &now.settings)).collect();
            let fields = if fields.is_empty() { "caching, or who calls a tool".to_owned() } else { listed(fields) };
            ("request settings".to_owned(), format!("The request's settings have changed ({fields})"))
        }
        Cause::Prompts => {
            let tasks: BTreeSet<_> = trials.iter().filter_map(|(then, _)| then.key.task.as_ref()).collect();
            let growth = growth(&|trial| trial.prompts.iter().map(|prompt| prompt.get().len()).sum());
            (
                "task prompts".to_owned(),
                format!("The prompt of {} {growth}", listed(tasks.iter().map(|id| format!("`{id}`")))),
            )
        }
        Cause::Results(name) => {
            let how = match sizes.get(name).map_or(1.0, ResultSizes::growth) {
                growth @ 1.9.. => format!("{} times as much", amount(growth)),
                growth @ 1.02.. => format!("{} more", percent(growth - 1.0)),
                growth @ ..0.98 => format!("{} less", percent(1.0 - growth)),
                _ => "other results".to_owned(),
            };
            let is_mended = sizes.get(name).is_some_and(|sizes| sizes.mended > 0);
            let mended = if is_mended { "now answers calls that failed in the recording, and " } else { "" };
            (format!("results of {name}"), format!("`{name}` {mended}returns {how}"))
        }
        Cause::Requests => {
            let (then, now) = (pairs[0].recorded.exchanges.len(), pairs[0].today.exchanges.len());
            ("requests".to_owned(), format!("The program makes other requests, {now} in a task that had {then}"))
        }
        Cause::History => {
            let shares = |side: usize| pairs.iter().flat_map(|pair| pair.history).map(move |one| one.shares[side]);
            let [then, now] = [0, 1].map(|side| percent(shares(side).sum::<f64>() / pairs.len() as f64));
            let what = match then == now {
                true => "The program rewrites its earlier messages in another way".to_owned(),
                false => {
                    format!("The program's requests hold {now} of the conversation so far, where they held {then}")
                }
            };
            ("history".to_owned(), what)
        }
        Cause::Model => {
            let moves =
                trials.iter().map(|(then, now)| format!("from {} to {}", then.settings.model, now.settings.model));
            ("model".to_owned(), format!("The model has changed {}", listed(moves.collect::<BTreeSet<_>>())))
        }
    }
}

fn length(then: usize, now: usize) -> String {
    match now as f64 / then.max(1) as f64 {
        _ if then == 0 => "is new".to_owned(),
        growth @ 1.9.. => format!("is {} times as long", amount(growth)),
        growth @ 1.2.. => format!("is {} longer", percent(growth - 1.0)),
        growth @ ..0.8 => format!("is {} shorter", percent(1.0 - growth)),
        _ => "is reworded".to_owned(),
    }
}

fn definition_bytes(settings: &Settings, name: &str) -> usize {
    let tool = settings.tools.iter().find(|tool| tool.name == name);
    tool.map_or(0, |tool| crate::api::raw(&tool.other).get().len())
}

fn changed_fields(then: &Settings, now: &Settings) -> Vec<String> {
    let (then, now) = (then.to_value(), now.to_value());
    let keys = [&then, &now].into_iter().filter_map(|settings| settings.as_object()).flat_map(|fields| fields.keys());
    let is_told_apart = |key: &str| ["model", "system", "tools", "stream"].contains(&key);
    keys.filter(|key| !is_told_apart(key) && then[*key] != now[*key]).map(|key| format!("`{key}`")).collect()
}

pub(super) fn volume(then: &Volume, now: &Volume) -> String {
    match (then.tasks_per_month, now.tasks_per_month) {
        (Some(then), Some(now)) if then != now => {
            format!("The volume has gone from {} to {} a month", amount(then as f64), counted(now as f64, "task"))
        }
        _ => "The settings under `volume` have changed".to_owned(),
    }
}

pub(super) fn weights(then: &[TaskSetup], now: &[TaskSetup]) -> String {
    let changed = then.iter().zip(now).filter(|(then, now)| then.weight != now.weight);
    format!("The weight of {} has changed", listed(changed.map(|(task, _)| format!("`{}`", task.id))))
}

pub(super) fn broken_call(name: &str, answer: &Answer, is_offered: bool) -> String {
    match answer.handling {
        _ if !is_offered => format!("The recorded trials call `{name}`, which is gone"),
        // This message is callcost's own, and names no value.
        Handling::Rejected => format!("A recorded call no longer fits its tool: {}", &*answer.result),
        _ => format!("A recorded call of `{name}` now fails"),
    }
}

/// Signed dollars, whole ones from $100.
pub(super) fn signed(amount: Decimal) -> String {
    let size =
        if amount.abs() >= dec!(100) { format!("${}", grouped(float(amount.abs()), 0)) } else { usd(amount.abs()) };
    format!("{}{size}", if amount.is_sign_negative() { "-" } else { "+" })
}

pub(super) fn basis(tasks_per_month: Option<u64>) -> &'static str {
    if tasks_per_month.is_some() { "a month" } else { "per 1,000 tasks" }
}

/// "`list_orders` returns 10 times as much: +$1,240 a month in direct, and no change in programmatic."
pub(super) fn priced(what: &str, added: &IndexMap<String, Option<Decimal>>, basis: &str) -> String {
    if added.is_empty() {
        return format!("{what}.");
    }
    if added.values().all(|added| *added == Some(Decimal::ZERO)) {
        return format!("{what}: no change in cost.");
    }
    let mut basis = Some(basis);
    let mut in_arm = |(arm, amount): (&String, &Option<Decimal>)| {
        let cost = match amount {
            None => "an unknown cost".to_owned(),
            Some(amount) if amount.is_zero() => "no change".to_owned(),
            Some(amount) => format!("{} {}", signed(*amount), basis.take().unwrap_or_default()).trim_end().to_owned(),
        };
        if added.len() > 1 { format!("{cost} in {arm}") } else { cost }
    };
    format!("{what}: {}.", listed(added.iter().map(&mut in_arm)))
}

pub(super) fn summary(scenarios: &[CheckedScenario], checks: &[Check]) -> String {
    let failures = checks.iter().filter(|check| !check.passed).count();
    let changes: usize = scenarios.iter().map(|scenario| scenario.changes.len()).sum();
    let subject = match scenarios {
        [only] => only.name.clone(),
        _ => counted(scenarios.len() as f64, "scenario"),
    };
    let found = match changes {
        0 if scenarios.iter().any(|scenario| !scenario.accepted.is_empty()) => {
            format!("nothing has changed in {subject} beyond what was accepted")
        }
        0 => format!("nothing has changed in {subject}"),
        _ => format!("{} in {subject}", counted(changes as f64, "change")),
    };
    let mut line = match (failures, changes) {
        (0, 0) => format!("callcost check passed: {found}."),
        (0, _) => format!("callcost check passed: {found}, within the gate."),
        (_, 0) => format!("callcost check failed in {subject}."),
        _ => format!("callcost check failed: {found}."),
    };
    if scenarios.iter().any(|scenario| scenario.origin.is_some_and(|origin| !origin.is_measured())) {
        line += if scenarios.len() == 1 {
            " Its recording is simulated."
        } else {
            " Not every recording is measured: some are simulated."
        };
    }
    // With no change to list, this line is all that is shown.
    for scenario in scenarios.iter().filter(|scenario| scenario.changes.is_empty()) {
        if let Some(unmeasured) =
            scenario.unmeasured.as_ref().filter(|_| failures == 0 && scenario.origin == Some(Origin::Live))
        {
            let name = if scenarios.len() > 1 { format!("{}: ", scenario.name) } else { String::new() };
            line += &format!(" {name}{}: `{}`", unmeasured.summary, unmeasured.command);
        }
    }
    line
}

//! The sentences that sum up a run, a sweep, a volume curve and a routing.

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde_json::Value;

use crate::analysis::study::Study;
use crate::results::{Eligibility, Objective, Route, ScenarioResult, SuiteForecast, Sweep, SweepChoice, VolumeLine};
use crate::util::decimal::float;
use crate::util::words::{amount, counted, listed, per_thousand, plain, seconds};

/// One sentence on the whole run.
pub fn run(scenarios: &[ScenarioResult], sweeps: &[Sweep]) -> String {
    match (scenarios, sweeps) {
        ([], _) => return "The run stopped before any scenario had a result.".to_owned(),
        ([only], _) => return only.verdict.summary.clone(),
        (_, [_, ..]) => return sweeps.iter().map(|sweep| sweep.summary.as_str()).collect::<Vec<_>>().join(" "),
        _ => {}
    }
    let mut wins: IndexMap<Option<&String>, Vec<&String>> = IndexMap::new();
    for scenario in scenarios {
        wins.entry(scenario.verdict.winner.as_ref()).or_default().push(&scenario.label);
    }
    wins.sort_by_cached_key(|winner, labels| (winner.is_none(), std::cmp::Reverse(labels.len())));
    let clause = |(winner, labels): (&Option<&String>, &Vec<&String>)| {
        format!("{} wins {}", winner.map_or("no arm", String::as_str), listed(labels))
    };
    let estimated = scenarios.iter().filter(|scenario| scenario.verdict.estimated).count();
    let loose = scenarios.iter().filter(|scenario| scenario.verdict.winner.is_some() && !scenario.verdict.firm).count();
    let origin = match estimated {
        0 => "measured".to_owned(),
        all if all == scenarios.len() => "estimated by simulation".to_owned(),
        some => format!("{some} of them estimated by simulation"),
    };
    let doubt = if loose > 0 { format!(", {loose} without a firm winner") } else { String::new() };
    format!(
        "Of {} scenarios ({origin}{doubt}), {}.",
        scenarios.len(),
        wins.iter().map(clause).collect::<Vec<_>>().join("; ")
    )
}

/// A share of draws. Even all of them do not make a certainty.
pub fn chance(share: f64) -> String {
    if share > 0.99 { "over 99%".to_owned() } else { format!("{:.0}%", (share * 100.0 + 1e-9).floor()) }
}

/// What the totals of a run mix, and what they leave out.
pub fn run_notes(scenarios: &[ScenarioResult], suite: &[SuiteForecast]) -> Vec<String> {
    let mut notes = Vec::new();
    if scenarios.iter().any(|scenario| scenario.verdict.estimated != scenarios[0].verdict.estimated) {
        notes.push("The totals add simulated scenarios to measured ones.".to_owned());
    }
    if let Some(month) = suite.first().filter(|month| month.scenarios.len() < scenarios.len()) {
        let left_out =
            scenarios.iter().map(|scenario| &scenario.label).filter(|label| !month.scenarios.contains(label));
        notes.push(format!(
            "The monthly totals leave out the scenarios that have no volume or no known cost: {}.",
            listed(left_out)
        ));
    }
    notes
}

/// Which arm leads at which values of a sweep.
pub fn sweep(
    key: &str,
    points: &[&ScenarioResult],
    values: &[Value],
    choice: Option<&SweepChoice>,
    objective: Objective,
) -> String {
    let (labelled, arms) = (
        || points.iter().zip(values.iter().map(plain)),
        points.iter().map(|point| point.arms.len()).fold(1, usize::max),
    );
    let compared = || labelled().filter(|(point, _)| point.arms.len() > 1);
    let leaders: Vec<(String, &String)> =
        compared().filter_map(|(point, value)| Some((value, point.leader.as_ref()?))).collect();

    // An arm that leads because another is wrong or unfinished need not be the cheaper.
    let mut all_arms = points.iter().flat_map(|point| &point.arms);
    let is_on_price = all_arms.all(|arm| matches!(arm.eligibility, Eligibility::Eligible | Eligibility::Infeasible));
    let best = match (objective, arms) {
        _ if !is_on_price => "the best choice",
        (Objective::Cost, 2) => "cheaper",
        (Objective::Cost, _) => "the cheapest",
        (Objective::Latency, 2) => "faster",
        (Objective::Latency, _) => "the fastest",
    };
    let stretches: Vec<&[(String, &String)]> = leaders.chunk_by(|a, b| a.1 == b.1).collect();
    let stretch = |(at, stretch): (usize, &&[(String, &String)])| {
        let ((from, arm), (to, _)) = (&stretch[0], &stretch[stretch.len() - 1]);
        // "4 employees" reads well, and "4 n" does not.
        let named = |value: &String| {
            if key.ends_with('s') && !key.contains('_') { format!("{value} {key}") } else { format!("{key}={value}") }
        };
        let extent = match at {
            _ if !values.iter().all(Value::is_number) => {
                format!("with {key} {}", listed(stretch.iter().map(|(value, _)| value)))
            }
            _ if stretches.len() == 1 => format!("at every value tried, from {from} to {}", named(to)),
            _ if at + 1 == stretches.len() => format!("from {} up", named(from)),
            0 => format!("up to {to}"),
            _ if from == to => format!("at {from}"),
            _ => format!("from {from} to {to}"),
        };
        format!("{arm} is {best} {extent}")
    };
    let finding = match stretches.is_empty() || arms == 1 {
        true => "there is nothing to compare".to_owned(),
        false => listed(stretches.iter().enumerate().rev().map(stretch)),
    };
    let open: Vec<String> = compared().filter(|(point, _)| !point.verdict.firm).map(|(_, value)| value).collect();
    let doubt =
        if open.is_empty() || arms == 1 { String::new() } else { format!("; that is not firm at {}", listed(open)) };
    let estimated = points.iter().any(|point| point.verdict.estimated);
    let origin = if estimated { "estimated by simulation" } else { "measured" };
    let Some(SweepChoice { value, arm, figure }) = choice else {
        return format!("{} ({origin}): {finding}{doubt}.", points[0].name);
    };
    let (most, figure) = match objective {
        Objective::Cost => ("cheapest", format!("{} per 1,000 tasks", per_thousand(*figure))),
        Objective::Latency => ("fastest", format!("{} a task", seconds(float(*figure)))),
    };
    let among = if leaders.is_empty() { String::new() } else { format!(" Among the arms, {finding}{doubt}.") };
    format!("{} ({origin}): the {most} is {arm} with {key} {}, at {figure}.{among}", points[0].name, plain(value))
}

/// When the free hours run out, and the volume from which another arm than the `first` is the cheapest.
pub fn volume(lines: &[VolumeLine], first: &str, flip: Option<(u64, &str)>) -> String {
    let end =
        |line: &VolumeLine| Some(format!("{} tasks a month for {}", amount(line.free_hours_end_at? as f64), line.arm));
    let ends = listed(lines.iter().filter_map(end));
    let lead = format!("The free container hours run out at {ends}");
    match flip.map(|(at, last)| (amount(at as f64), last)) {
        Some((at, last)) if ends.is_empty() => format!(
            "The winner changes with the share of tasks that start cold: {first} is the cheapest just below {at} tasks a month, and {last} from there up."
        ),
        _ if ends.is_empty() => "No arm is billed for container time, so the free hours play no part.".to_owned(),
        None if lines.len() == 1 => format!("{lead}."),
        None => format!("{lead}; {first} is the cheapest on both sides of that."),
        Some((at, last)) => format!(
            "{lead}, and the winner changes: {first} is the cheapest below {at} tasks a month, and {last} from there up."
        ),
    }
}

/// What it would cost to send each task to its own winner.
pub fn routing(study: &Study, routes: &[Route], cost_per_task_usd: Option<Decimal>, leader: usize) -> String {
    let setup = study.setup;
    let shares = setup.arms.iter().filter_map(|arm| {
        let tasks = routes.iter().filter(|route| route.winner == arm.name).count();
        (tasks > 0).then(|| format!("{} to {}", counted(tasks as f64, "task"), arm.name))
    });
    let price = cost_per_task_usd.map_or("an unknown amount".to_owned(), per_thousand);
    let alone = study.arms[leader]
        .cost()
        .map(|cost| format!(", against {} with {} alone", per_thousand(cost), setup.arms[leader].name));
    let caveat = match study.is_simulated() {
        true => "These are estimates.",
        false => "Each task's winner rests on its own few trials, with no interval, so the gain may be overstated.",
    };
    format!(
        "The tasks disagree: sending {} costs {price} per 1,000 tasks{}. {caveat}",
        listed(shares),
        alone.unwrap_or_default()
    )
}

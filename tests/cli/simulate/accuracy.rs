//! Fits the assumptions to published workloads, and measures the error on each when it is left out of the fit.
//! docs/method/accuracy.md describes the method, and must hold the figures that come out.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use callcost::internals::runner::request::settings;
use callcost::internals::scenario::Mode;
use callcost::internals::simulator::{Assumptions, Draw, Engine, Estimate, solve};
use callcost::internals::tools::{Access, Toolbox, sandbox};
use callcost::{Overrides, PriceBook, Scenario};

use crate::support::{root, shared};

/// The assumptions whose median is fitted, and the values that are tried. The fit starts from the first, which owes
/// nothing to the six workloads in `shared/`, and stays there unless the workloads in the fit speak against it.
/// Too few runs had thinking off to fit their sifting apart.
const FITTED: [(&[&str], &[f64]); 10] = [
    (&["extra_scripts"], &[3.0, 0.0, 1.0, 2.0, 4.0, 5.0]),
    (&["extra_scripts_simple"], &[0.0, 1.0]),
    (&["extra_script_length"], &[0.4, 0.1, 0.2, 0.3, 0.6, 0.8]),
    (&["script_length"], &[1.0, 1.25, 1.5, 2.0, 2.5]),
    (&["peek_characters"], &[1000.0, 300.0, 600.0, 2000.0, 3000.0]),
    (&["calls_per_pass"], &[1000.0, 20.0, 40.0, 60.0]),
    (&["extra_direct_passes"], &[0.0, 1.0]),
    (&["sifting", "sifting_without_thinking"], &[0.06, 0.02, 0.04, 0.08, 0.1, 0.15]),
    (&["remark_tokens"], &[20.0, 0.0, 10.0, 40.0, 60.0]),
    (&["answer_tokens"], &[100.0, 10.0, 25.0, 50.0, 200.0]),
];
/// The allowances that are tried, as the 90th percentile of real over simulated usage.
const ALLOWANCES: [f64; 9] = [1.0, 1.05, 1.1, 1.15, 1.2, 1.25, 1.3, 1.4, 1.5];
/// A value replaces another only if it takes this much off the loss.
const LEAST_GAIN: f64 = 0.005;

/// The input tokens, output tokens and uncached cost of the shipped workloads' direct and programmatic arms.
const SHIPPED: [(&str, [[f64; 3]; 2]); 4] = [
    ("expense-audit", [[108_609.0, 1864.0, 0.354], [14_496.0, 1423.0, 0.065]]),
    ("stale-comments", [[77_385.0, 11_306.0, 0.268], [44_025.0, 3757.0, 0.126]]),
    ("open-comments", [[17_090.0, 475.0, 0.039], [32_605.0, 556.0, 0.071]]),
    ("many-tools", [[117_600.0, 396.0, 0.239], [161_447.0, 508.0, 0.328]]),
];

/// One arm of one workload on one model.
struct Run {
    workload: String,
    arm: String,
    model: String,
    has_scripts: bool,
    /// Input tokens, output tokens and cost.
    published: [f64; 3],
    tasks: Vec<Estimate>,
}

impl Run {
    async fn load(engine: &Engine, path: PathBuf, model: Option<String>, arm: &str, published: [f64; 3]) -> Self {
        let overrides = Overrides { model, set: vec![("cache".into(), "none".into())], ..Overrides::default() };
        let scenario = Arc::new(Scenario::load_with(&path, &overrides).unwrap());
        let access = Access::Run { allow_writes: Vec::new() };
        let toolbox = Toolbox::open(scenario.clone(), access, &HashMap::new()).await.unwrap();
        let plans = solve(&scenario, &toolbox).await.unwrap();
        let arm = scenario.arms.iter().find(|other| other.name == arm).unwrap();
        let request = settings(&scenario, arm, toolbox.tools(), toolbox.redactor());
        Self {
            workload: scenario.name.clone(),
            arm: arm.name.clone(),
            model: arm.model.clone(),
            has_scripts: arm.mode != Mode::Direct,
            published,
            tasks: scenario.tasks.iter().map(|task| engine.estimate(&request, &plans[&task.id]).unwrap()).collect(),
        }
    }

    fn cost(&self, draw: &Draw) -> f64 {
        self.tasks.iter().map(|task| task.totals(draw).cold_usd.unwrap()).sum::<f64>() / self.tasks.len() as f64
    }

    /// The squared log error of its cost, and a quarter of those of its input and its output.
    fn loss(&self, draw: &Draw) -> f64 {
        let (mut input, mut output) = (0.0, 0.0);
        for charge in self.tasks.iter().flat_map(|task| task.requests(draw, false)).flat_map(|used| used.charges) {
            input += charge.tokens.prompt() as f64 / self.tasks.len() as f64;
            output += charge.tokens.output as f64 / self.tasks.len() as f64;
        }
        let out = |figure: usize, simulated: f64| (simulated / self.published[figure]).ln().powi(2);
        out(2, self.cost(draw)) + 0.25 * (out(0, input) + out(1, output))
    }

    /// The 10th and 90th percentiles of its cost.
    fn range(&self, assumptions: &Assumptions, allowance: f64) -> [f64; 2] {
        let mut assumptions = assumptions.clone();
        for name in ["direct_error", "script_error"] {
            assumptions.refit(name, [1.0 / allowance, 1.0, allowance], String::new());
        }
        let mut costs: Vec<f64> = assumptions.draws().iter().map(|draw| self.cost(draw)).collect();
        costs.sort_by(f64::total_cmp);
        [0.1, 0.9].map(|share| costs[((costs.len() - 1) as f64 * share).round() as usize])
    }
}

async fn runs() -> Vec<Run> {
    sandbox::set_worker_program(env!("CARGO_BIN_EXE_callcost"));
    let (engine, mut runs) = (Engine::new(Arc::new(PriceBook::built_in())), Vec::new());
    for (name, arms) in SHIPPED {
        for (arm, published) in ["direct", "programmatic"].into_iter().zip(arms) {
            runs.push(Run::load(&engine, root().join(format!("scenarios/{name}.yaml")), None, arm, published).await);
        }
    }
    let folder = shared().join("workloads");
    for row in csv::Reader::from_path(folder.join("expected.csv")).unwrap().deserialize() {
        let row: HashMap<String, String> = row.unwrap();
        let model = row["flags"].split_once("--model ").map(|(_, model)| model.to_owned());
        let published = ["input_tokens", "output_tokens", "cost_usd"].map(|column| row[column].parse().unwrap());
        runs.push(Run::load(&engine, folder.join(&row["scenario"]), model, &row["arm"], published).await);
    }
    runs
}

/// Each workload counts once, however many runs it has.
fn weight(run: &Run, among: &[&Run]) -> f64 {
    1.0 / among.iter().filter(|other| other.workload == run.workload).count() as f64
}

/// Moves the median that gains most, until none gains. A range widens if it has to, to hold its median.
fn fit(runs: &[&Run]) -> Assumptions {
    let with = |medians: [f64; FITTED.len()]| {
        let mut assumptions = Assumptions::default();
        for ((names, _), median) in FITTED.into_iter().zip(medians) {
            for name in names {
                let [low, _, high] = assumptions.range(name);
                assumptions.refit(name, [low.min(median), median, high.max(median)], String::new());
            }
        }
        assumptions
    };
    let loss = |medians| {
        let draw = with(medians).typical();
        runs.iter().map(|run| weight(run, runs) * run.loss(&draw)).sum::<f64>()
    };
    let mut medians = FITTED.map(|(_, values)| values[0]);
    loop {
        let mut moves = Vec::new();
        for (index, (_, values)) in FITTED.into_iter().enumerate() {
            for value in values {
                let mut tried = medians;
                tried[index] = *value;
                moves.push((loss(tried), tried));
            }
        }
        let (least, best) = moves.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        if least > loss(medians) - LEAST_GAIN {
            return with(medians);
        }
        medians = best;
    }
}

/// A run as it is estimated by the fit to all other workloads.
struct HeldOut<'a> {
    run: &'a Run,
    cost: f64,
    /// For each of the allowances.
    ranges: [[f64; 2]; ALLOWANCES.len()],
}

impl HeldOut<'_> {
    fn holds(&self, allowance: usize) -> bool {
        (self.ranges[allowance][0]..=self.ranges[allowance][1]).contains(&self.run.published[2])
    }

    fn error(&self) -> f64 {
        self.cost / self.run.published[2] - 1.0
    }
}

/// The index of the least allowance under which the ranges hold 80% of these costs.
fn allowance<'a>(held_out: impl Iterator<Item = &'a HeldOut<'a>>) -> usize {
    let held_out: Vec<_> = held_out.collect();
    let held = |allowance: usize| held_out.iter().filter(|estimate| estimate.holds(allowance)).count();
    (0..ALLOWANCES.len()).find(|index| 5 * held(*index) >= 4 * held_out.len()).unwrap_or(ALLOWANCES.len() - 1)
}

fn median_error(held_out: &[HeldOut], has_scripts: bool) -> f64 {
    let of_kind = held_out.iter().filter(|estimate| estimate.run.has_scripts == has_scripts);
    let mut errors: Vec<f64> = of_kind.map(|estimate| 100.0 * estimate.error().abs()).collect();
    errors.sort_by(f64::total_cmp);
    (errors[errors.len() / 2] + errors[(errors.len() - 1) / 2]) / 2.0
}

#[tokio::test]
#[ignore = "needs shared/"]
async fn the_defaults_and_the_manual_are_those_of_the_fit() {
    let runs = runs().await;
    let mut held_out = Vec::new();
    for workload in runs.chunk_by(|a, b| a.workload == b.workload) {
        let fitted = fit(&runs.iter().filter(|run| run.workload != workload[0].workload).collect::<Vec<_>>());
        for run in workload {
            let ranges = ALLOWANCES.map(|allowance| run.range(&fitted, allowance));
            held_out.push(HeldOut { run, cost: run.cost(&fitted.typical()), ranges });
        }
    }

    let (mut table, mut held, mut gaps, mut reversed) = (String::new(), 0, 0, 0);
    for estimate @ HeldOut { run, cost, ranges } in &held_out {
        let others = held_out.iter().filter(|other| other.run.workload != run.workload);
        let allowance = allowance(others.filter(|other| other.run.has_scripts == run.has_scripts));
        held += usize::from(estimate.holds(allowance));
        let ([low, high], miss) = (ranges[allowance], if estimate.holds(allowance) { "" } else { ", a miss" });
        table += &format!(
            "| `{}` | {} | {} | {:.4} | {cost:.4} | {:+}% | {low:.4} to {high:.4}{miss} |\n",
            run.workload,
            run.model.trim_start_matches("claude-"),
            run.arm,
            run.published[2],
            (100.0 * estimate.error()).round() as i32,
        );
        let direct =
            held_out.iter().find(|other| (&other.run.workload, &other.run.model) == (&run.workload, &run.model));
        let (real, simulated) = (run.published[2] / direct.unwrap().run.published[2], cost / direct.unwrap().cost);
        if (real - 1.0).abs() > 0.1 {
            gaps += 1;
            reversed += usize::from((real > 1.0) != (simulated > 1.0));
        }
    }
    let summary = format!(
        "| Median cost error, direct arms | {:.0}% |\n| Median cost error, arms with scripts | {:.0}% |\n\
         | Winners reversed, where the real gap is over 10% | {reversed} of {gaps} |\n\
         | Published costs inside the 80% range | {held} of {} |\n",
        median_error(&held_out, false),
        median_error(&held_out, true),
        held_out.len(),
    );

    let (fitted, defaults) = (fit(&runs.iter().collect::<Vec<_>>()), Assumptions::default());
    let names = FITTED.into_iter().flat_map(|(names, _)| names);
    let mut values: Vec<_> = names.map(|name| (*name, fitted.range(name)[1], defaults.range(name)[1])).collect();
    for (name, has_scripts) in [("direct_error", false), ("script_error", true)] {
        let index = allowance(held_out.iter().filter(|estimate| estimate.run.has_scripts == has_scripts));
        values.push((name, ALLOWANCES[index], defaults.range(name)[2]));
    }
    println!("{summary}\n{table}\nfitted, and in data/assumptions.yaml: {values:?}");
    assert!(values.iter().all(|(_, fitted, default)| fitted == default), "the defaults are not those of the fit");
    let manual = std::fs::read_to_string(root().join("docs/method/accuracy.md")).unwrap();
    assert!(manual.contains(&summary) && manual.contains(&table), "docs/method/accuracy.md has other figures");
}

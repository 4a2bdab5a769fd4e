//! Charts of what the analysis found: ratios, components, the monthly bill and sweeps.

use rust_decimal::Decimal;

use super::Palette;
use super::canvas::{Axis, Caption, Key, Mark, Plot, Strip, Strips, levels, thinned};
use crate::report::figures::{self, number, short, thousand};
use crate::report::{tables, text, words};
use crate::results::{ArmResult, Breakdown, Comparison, Objective, ScenarioResult, Sweep};
use crate::util::decimal::float;
use crate::util::files::clip;
use crate::util::words::{change, plain};

/// More points than this on one line could not be told apart.
pub const MOST_POINTS: usize = 250;

pub fn short_usd(usd: f64) -> String {
    format!("${}", short(usd))
}

pub fn short_seconds(ms: f64) -> String {
    format!("{} s", short(ms / 1000.0))
}

/// Each arm against its baseline, on a log axis.
pub fn ratios(scenarios: &[ScenarioResult], objective: Objective, palette: &Palette) -> Option<Strips> {
    let bounds = |comparison: &Comparison| comparison.interval.or(comparison.range);
    let all = || scenarios.iter().flat_map(|scenario| &scenario.comparisons);
    all().find(|comparison| comparison.ratio.is_some())?;
    let ends = all().filter_map(bounds).flat_map(|bounds| [bounds.low, bounds.high]);
    let values = all().filter_map(|comparison| comparison.ratio).chain(ends).chain([0.9, 1.1]);
    let label = |ratio: f64| match ratio {
        1.0 => "same".into(),
        10.0.. => format!("×{}", short(ratio)),
        _ => change(ratio),
    };
    let axis = Axis::powers(2.0, values.map(|ratio| ratio.clamp(1.0 / 256.0, 256.0)), label);

    let all_simulated = scenarios.iter().all(words::is_simulated);
    let strip = |scenario: &ScenarioResult, index: usize, comparison: &Comparison| {
        let (class, margin) = (palette.class(&comparison.arm), 1.0 + scenario.setup.margin.0);
        let whisker = bounds(comparison).map(|bounds| [bounds.low, bounds.high].map(|end| (axis.share(end), 0.5)));
        let simulated = if words::is_simulated(scenario) && !all_simulated { " (simulated)" } else { "" };
        let against =
            format!("{}, against {}{simulated}", text::name(&scenario.label), text::name(&comparison.baseline));
        Strip {
            heading: (index == 0 && scenarios.len() > 1).then(|| Key { class: String::new(), label: against }),
            label: text::name(&comparison.arm),
            drawing: (axis.grid())
                .with("band", [Mark::Block((axis.share(1.0 / margin), 0.0), (axis.share(margin), 1.0))])
                .with("rule", [Mark::upright(axis.share(1.0))])
                .with(&format!("whisker {class}"), whisker.map(|ends| Mark::Line(ends.into())))
                .with(&format!("estimate {class}"), comparison.ratio.map(|ratio| Mark::dot((axis.share(ratio), 0.5)))),
            value: vec![words::change(comparison), words::finding(scenario, comparison, objective)],
            class,
        }
    };
    let strips = scenarios.iter().flat_map(|scenario| {
        scenario.comparisons.iter().enumerate().map(move |(index, comparison)| strip(scenario, index, comparison))
    });
    let strips = strips.collect();
    let (noun, better) = if objective == Objective::Cost { ("Cost", "cheaper") } else { ("Time", "faster") };
    let baseline = if let [_] = scenarios { text::name(&all().next()?.baseline) } else { "the baseline".into() };
    let reading = format!(
        "Left of the upright line is {better} than {baseline}. A dot is the change, and its bar is how far off that \
         may be. The shaded band is too small a difference to count. {}",
        words::legend(scenarios)
    );
    let caption = Caption::new(format!("{noun} against {baseline}"), all_simulated, reading);
    Some(Strips { caption, strips, axis, unit: "change, on a log scale".into() })
}

pub const COMPONENTS: [&str; 5] = ["prompt and definitions", "results read again", "output", "containers", "fees"];

/// The parts of 1,000 tasks' cost, in the order of [`COMPONENTS`].
pub fn components(breakdown: Breakdown) -> [Decimal; 5] {
    let Breakdown { prompt_usd, results_usd, output_usd, container_usd, fee_usd } = breakdown;
    [prompt_usd, results_usd, output_usd, container_usd, fee_usd].map(thousand)
}

/// Whether any arm spends anything on a component.
pub fn spends_on(scenario: &ScenarioResult, component: usize) -> bool {
    scenario.arms.iter().filter_map(|arm| arm.breakdown).any(|parts| !components(parts)[component].is_zero())
}

/// Where each arm's money goes.
pub fn breakdown(scenario: &ScenarioResult, palette: &Palette) -> Option<Strips> {
    scenario.arms.iter().find(|arm| arm.breakdown.is_some())?;
    let parts = |arm: &ArmResult| components(arm.breakdown.unwrap_or_default()).map(float);
    let axis = Axis::from_zero(scenario.arms.iter().map(|arm| parts(arm).iter().sum()), short_usd);
    let strip = |arm: &ArmResult| {
        let (mut drawing, mut spent) = (axis.grid(), 0.0);
        for (index, part) in parts(arm).into_iter().enumerate().filter(|(_, part)| *part > 0.0) {
            drawing = drawing.with(&format!("part{index}"), [Mark::bar(axis.share(spent), axis.share(spent + part))]);
            spent += part;
        }
        let value = vec![figures::usd_per_thousand(arm.cost_per_task_usd).into()];
        Strip { drawing, value, ..palette.strip(&arm.name) }
    };
    let reading = "A longer bar costs more. The prompt and the tool definitions are paid for on every pass, and a \
                   tool result on every pass after it arrives.";
    let mut caption = Caption::new("Where the money goes", words::is_simulated(scenario), reading);
    let used = COMPONENTS.into_iter().enumerate().filter(|(index, _)| spends_on(scenario, *index));
    caption.legend = used.map(|(index, label)| Key { class: format!("part{index}"), label: label.into() }).collect();
    let strips = scenario.arms.iter().map(strip).collect();
    Some(Strips { caption, strips, axis, unit: format!("per 1,000 tasks, {}", words::basis(scenario)) })
}

/// The monthly bill against volume.
pub fn volume(scenario: &ScenarioResult, palette: &Palette) -> Option<Plot> {
    let curve = scenario.by_volume.as_ref()?;
    let last = *curve.tasks_per_month.last().filter(|last| **last > 0)? as f64;
    let x = Axis::counting(0, last as usize, short);
    let y = Axis::from_zero(curve.arms.iter().flat_map(|line| line.cost_usd.iter().copied()), short_usd);
    let upright =
        |tasks: Option<u64>| tasks.filter(|&tasks| tasks as f64 <= last).map(|at| Mark::upright(x.share(at as f64)));
    let planned = scenario.forecast.first().map(|month| month.tasks_per_month);
    let mut drawing = levels(&y).with("rule", upright(planned));
    for line in &curve.arms {
        let points = curve.tasks_per_month.iter().zip(&line.cost_usd);
        let points = points.map(|(&tasks, &usd)| (x.share(tasks as f64), y.share(usd))).collect();
        let class = palette.class(&line.arm);
        drawing = drawing.with(&format!("dotted {class}"), upright(line.free_hours_end_at));
        drawing = drawing.with(&format!("line {class}"), [Mark::Line(points)]);
    }
    let mut caption = Caption::new(
        "The monthly bill against volume",
        words::is_simulated(scenario),
        format!("At any volume, the lowest line is the cheapest arm. {}", text::sentence(&curve.summary)),
    );
    caption.legend = curve.arms.iter().map(|line| palette.line_key(&line.arm)).collect();
    if let Some(tasks) = planned {
        caption.legend.push(Key { class: "rule".into(), label: format!("your volume, {}", number(tasks as f64)) });
    }
    if curve.arms.iter().any(|line| upright(line.free_hours_end_at).is_some()) {
        caption.legend.push(Key { class: "dotted".into(), label: "free container hours end".into() });
    }
    Some(Plot { caption, drawing, x, y, x_unit: "tasks a month".into(), y_unit: "bill a month".into() })
}

/// Where a sweep's values lie: at their numbers, or else evenly spaced.
fn sweep_axis(sweep: &Sweep) -> (Axis, Vec<f64>) {
    let numbers: Option<Vec<f64>> = sweep.values.iter().map(serde_json::Value::as_f64).collect();
    let Some(numbers) = numbers.filter(|numbers| numbers.iter().all(|number| *number >= 0.0)) else {
        let label = |index: f64| sweep.values.get(index as usize).map(|value| text::name(&clip(&plain(value), 5)));
        let axis = Axis::counting(0, sweep.values.len().saturating_sub(1), |index| label(index).unwrap_or_default());
        return (axis, (0..sweep.values.len()).map(|index| index as f64).collect());
    };
    let (least, most) = numbers.iter().fold((f64::MAX, 0.0_f64), |(least, most), &n| (least.min(n), most.max(n)));
    let values = numbers.iter().copied();
    let is_wide = least > 0.0 && most / least > 200.0;
    (if is_wide { Axis::powers(10.0, values, short) } else { Axis::from_zero(values, short) }, numbers)
}

/// Each arm across the values of one parameter.
pub fn sweep(sweep: &Sweep, objective: Objective, palette: &Palette) -> Plot {
    let (x, places) = sweep_axis(sweep);
    let values = sweep.arms.iter().flat_map(|line| line.points.iter().flatten().copied());
    let y = match objective {
        Objective::Cost => Axis::from_zero(values, |usd| short_usd(usd * 1000.0)),
        Objective::Latency => Axis::from_zero(values, short_seconds),
    };
    let mut drawing = levels(&y);
    for line in &sweep.arms {
        let mut points: Vec<(f64, Option<f64>)> = places.iter().copied().zip(line.points.iter().copied()).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let place = |(at, value): (f64, Option<f64>)| Some((x.share(at), y.share(value?)));
        let points: Vec<_> = thinned(&points, MOST_POINTS).into_iter().map(place).collect();
        let stretches = points.split(Option::is_none).filter(|stretch| stretch.len() > 1);
        let class = palette.class(&line.arm);
        drawing = drawing
            .with(&format!("line {class}"), stretches.map(|run| Mark::Line(run.iter().flatten().copied().collect())))
            .with(&format!("dots solid {class}"), points.iter().flatten().copied().map(Mark::dot));
    }
    let reading = "The lowest line wins, and a crossing is a break-even. Only the dots were run. A line stops where \
                   its arm is infeasible or unpriced.";
    let title = format!("{} as {} changes", text::name(&sweep.scenario), text::name(&sweep.key));
    let mut caption = Caption::new(title, sweep.estimated, reading);
    caption.legend = sweep.arms.iter().map(|line| palette.line_key(&line.arm)).collect();
    Plot { caption, drawing, x, y, x_unit: text::name(&sweep.key), y_unit: tables::sweep_unit(objective).into() }
}

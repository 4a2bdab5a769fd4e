//! Charts of single trials: their spread, their context, and their time.

use super::Palette;
use super::canvas::{Axis, Caption, Key, Mark, Plot, Strip, Strips, levels, thinned};
use super::charts::{MOST_POINTS, short_seconds, short_usd};
use crate::cost::meter::RequestUse;
use crate::record::Case;
use crate::report::figures::{self, counted, short};
use crate::report::table::Cell;
use crate::report::{text, words};
use crate::results::{ArmResult, Objective, ScenarioResult, TrialResult};
use crate::util::decimal::float;

/// More arms than this would crowd the context chart, and their timelines would fill the page.
const MOST_EXAMPLES: usize = 12;

/// An arm and its finished trials, the cheapest first.
pub struct ArmTrials<'a> {
    arm: &'a ArmResult,
    trials: Vec<&'a TrialResult>,
}

pub fn by_arm(scenario: &ScenarioResult) -> Vec<ArmTrials<'_>> {
    let mut arms: Vec<_> = scenario.arms.iter().map(|arm| ArmTrials { arm, trials: Vec::new() }).collect();
    for trial in &scenario.trials {
        let record = &trial.record;
        let is_finished = record.task.is_some() && record.status.is_finished();
        if let Some(arm) = arms.iter_mut().find(|arm| is_finished && arm.arm.name == record.arm) {
            arm.trials.push(trial);
        }
    }
    arms.iter_mut().for_each(|arm| arm.trials.sort_by_key(|trial| trial.counts.cost_usd));
    arms.retain(|arm| !arm.trials.is_empty());
    arms
}

/// A dot for each trial's cost, or its time.
pub fn dots(scenario: &ScenarioResult, arms: &[ArmTrials], objective: Objective, palette: &Palette) -> Option<Strips> {
    let of = |counts: &crate::cost::billing::Counts| match objective {
        Objective::Cost => counts.cost_usd.map(|usd| float(usd) * 1000.0),
        Objective::Latency => counts.latency_ms.map(float),
    };
    let mut values = arms.iter().flat_map(|arm| &arm.trials).filter_map(|trial| of(&trial.counts)).peekable();
    values.peek()?;
    let axis = Axis::from_zero(values, if objective == Objective::Cost { short_usd } else { short_seconds });
    let strip = |arm: &ArmTrials| {
        let mut all: Vec<_> = arm.trials.iter().filter_map(|trial| Some((of(&trial.counts)?, &trial.record))).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let shown = thinned(&all, MOST_POINTS);
        // Steps of the golden ratio spread neighbours apart without a random number.
        let height = |index: usize| 0.2 + 0.6 * (0.5 + index as f64 * 0.618_034).fract();
        let marks = |typical: bool, failed: bool| {
            let chosen = shown.iter().enumerate().filter(|(_, (_, record))| {
                (record.case == Case::Typical) == typical && record.status.is_success() != failed
            });
            chosen.map(|(index, (value, _))| Mark::dot((axis.share(*value), height(index)))).collect::<Vec<_>>()
        };
        let class = palette.class(&arm.arm.name);
        let drawing = (axis.grid())
            .with("rule", of(&arm.arm.per_task).map(|mean| Mark::upright(axis.share(mean))))
            .with(&format!("dots pale {class}"), marks(false, false).into_iter().chain(marks(false, true)))
            .with(&format!("dots {class}"), marks(true, false))
            .with("dots failed", marks(true, true));
        let thinning = if shown.len() < all.len() { format!("{} drawn", shown.len()) } else { String::new() };
        let value = vec![Cell::from(counted(arm.arm.trials as usize, "trial")).beside(thinning)];
        Strip { drawing, value, ..palette.strip(&arm.arm.name) }
    };
    let any = |test: fn(&TrialResult) -> bool| arms.iter().flat_map(|arm| &arm.trials).any(|trial| test(trial));
    let remarks = [
        (true, "Each dot is one trial, and the upright line is the mean. Height means nothing."),
        (any(|trial| trial.record.case != Case::Typical), "Pale dots are the simulator's low and high cases."),
        (any(|trial| !trial.record.status.is_success()), "A square is a wrong answer; its cost still counts."),
        (
            arms.iter().any(|arm| arm.trials.len() > MOST_POINTS),
            "Where there are too many to draw, the dots are evenly spaced by rank, with both extremes kept.",
        ),
    ];
    let reading: Vec<&str> = remarks.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    let unit = if objective == Objective::Cost { "cost of 1,000 such tasks, at list price" } else { "time per task" };
    let caption = Caption::new("Trial by trial", words::is_simulated(scenario), reading.join(" "));
    Some(Strips { caption, strips: arms.iter().map(strip).collect(), axis, unit: unit.into() })
}

/// For each arm, its trial of median cost on one task: that of the first arm's median trial.
pub struct Examples<'a> {
    /// Says which trials they are.
    which: String,
    simulated: bool,
    trials: Vec<&'a TrialResult>,
}

pub fn examples<'a>(scenario: &ScenarioResult, arms: &[ArmTrials<'a>]) -> Option<Examples<'a>> {
    let median = |arm: &ArmTrials<'a>, task: Option<&str>| {
        let suits = |trial: &&TrialResult| {
            trial.record.case == Case::Typical && (task.is_none() || trial.record.task.as_deref() == task)
        };
        let trials: Vec<&TrialResult> = arm.trials.iter().copied().filter(suits).collect();
        trials.get(trials.len() / 2).copied()
    };
    let task = median(arms.first()?, None)?.record.task.as_deref()?;
    let trials = arms.iter().take(MOST_EXAMPLES).filter_map(|arm| median(arm, Some(task))).collect();
    let only = if arms.len() > MOST_EXAMPLES { format!(", for the first {MOST_EXAMPLES} arms") } else { String::new() };
    let which = format!("This is each arm's median trial of the task {}{only}.", text::name(task));
    Some(Examples { which, simulated: words::is_simulated(scenario), trials })
}

/// The context that the model reads on each pass.
pub fn context(examples: &Examples, palette: &Palette) -> Option<Plot> {
    let sizes = |trial: &&TrialResult| trial.record.requests.iter().flat_map(RequestUse::prompt_by_pass).collect();
    let lines: Vec<Vec<u64>> = examples.trials.iter().map(sizes).collect();
    let passes = lines.iter().map(Vec::len).max().filter(|passes| *passes > 0)?;
    let x = Axis::counting(1, passes, short);
    let y = Axis::from_zero(lines.iter().flatten().map(|&tokens| tokens as f64), short);
    let mut drawing = levels(&y);
    for (trial, sizes) in examples.trials.iter().zip(&lines) {
        let points = sizes.iter().zip(1..).map(|(&tokens, pass)| (x.share(f64::from(pass)), y.share(tokens as f64)));
        let points = thinned(&points.collect::<Vec<_>>(), MOST_POINTS);
        let class = palette.class(&trial.record.arm);
        let dots: Vec<Mark> =
            points.iter().copied().filter(|_| passes <= 40 || points.len() == 1).map(Mark::dot).collect();
        drawing =
            drawing.with(&format!("line {class}"), [Mark::Line(points)]).with(&format!("dots solid {class}"), dots);
    }
    let reading = format!(
        "The model reads its whole context on every pass, so a line that is lower or ends sooner reads less. {} Where \
         one request held several passes, they are taken to grow evenly.",
        examples.which
    );
    let mut caption = Caption::new("Context, pass by pass", examples.simulated, reading);
    caption.legend = examples.trials.iter().map(|trial| palette.line_key(&trial.record.arm)).collect();
    Some(Plot { caption, drawing, x, y, x_unit: "pass".into(), y_unit: "tokens in the context".into() })
}

/// A start and an end, in milliseconds.
type Span = (f64, f64);

fn spans(trial: &TrialResult, span: impl Fn(&RequestUse, u64, u64) -> Option<(u64, u64)>) -> Vec<Span> {
    let requests = trial.record.requests.iter();
    let spans = requests.filter_map(|request| span(request, request.timing?.start_us, request.timing?.end_us()));
    spans.map(|(start, end)| (start as f64 / 1000.0, end as f64 / 1000.0)).collect()
}

/// Bars that are wide enough to see, joined where they would overlap.
fn bars(spans: &[Span], axis: &Axis) -> Vec<Mark> {
    const THINNEST: f64 = 0.003;
    let mut joined: Vec<Span> = Vec::new();
    for &(start, end) in spans {
        let start = axis.share(start).min(1.0 - THINNEST);
        let end = axis.share(end).max(start + THINNEST);
        match joined.last_mut() {
            Some(last) if start <= last.1 - THINNEST / 2.0 => last.1 = last.1.max(end),
            _ => joined.push((start, end)),
        }
    }
    joined.into_iter().map(|(start, end)| Mark::bar(start, end)).collect()
}

/// When the model, the container and the tools were at work.
pub fn timeline(examples: &Examples, palette: &Palette) -> Option<Strips> {
    let whole = |trial| spans(trial, |request, start, end| Some((start, end.saturating_add(request.tool_us))));
    let mut ends = examples.trials.iter().flat_map(|trial| whole(trial)).map(|(_, end)| end).peekable();
    ends.peek()?;
    let axis = Axis::from_zero(ends, short_seconds);
    let mut strips = Vec::new();
    for trial in &examples.trials {
        let class = palette.class(&trial.record.arm);
        let model = spans(trial, |request, start, end| (request.passes > 0).then_some((start, end)));
        let resumes = spans(trial, |request, start, end| (request.passes == 0).then_some((start, end)));
        let in_use = spans(trial, |request, start, end| request.container.as_ref().map(|_| (start, end)));
        let container = in_use.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).into_iter().collect();
        let tools =
            spans(trial, |request, _, end| (request.tool_us > 0).then(|| (end, end.saturating_add(request.tool_us))));
        let mut heading = Some(Key { class: class.clone(), label: text::name(&trial.record.arm) });
        let lanes = [("model", model), ("round trips", resumes), ("container", container), ("tools", tools)];
        for (label, spans) in lanes.into_iter().filter(|(_, spans)| !spans.is_empty()) {
            let pale = if label == "container" { " pale" } else { "" };
            strips.push(Strip {
                heading: heading.take(),
                label: label.into(),
                drawing: axis.grid().with(&format!("{class}{pale}"), bars(&spans, &axis)),
                value: vec![figures::duration(Some(spans.iter().map(|(start, end)| end - start).sum())).into()],
                ..Strip::default()
            });
        }
    }
    let reading = "Time runs left to right, for the same trials. A model bar is a request in which the model ran. A \
                   round trip only hands results to a waiting script. The container's bar runs from its first use to \
                   its last.";
    let caption = Caption::new("Timeline of one trial", examples.simulated, reading);
    Some(Strips { caption, strips, axis, unit: "from the start of the trial".into() })
}

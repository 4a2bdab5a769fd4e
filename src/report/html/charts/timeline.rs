//! When the model, the container and the tools were at work.

use super::axis::Axis;
use super::examples::Examples;
use super::shapes::{Caption, Drawing, Key, Mark, Strip, Strips};
use crate::cost::meter::RequestUse;
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::short_seconds;
use crate::report::layout::{figures, text};
use crate::results::TrialResult;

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

pub fn chart(examples: &Examples, palette: &Palette) -> Option<Strips> {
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
                drawing: Drawing::grid(&axis, Mark::upright).with(&format!("{class}{pale}"), bars(&spans, &axis)),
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

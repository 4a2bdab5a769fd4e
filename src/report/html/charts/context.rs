//! The context that the model reads on each pass.

use super::axis::Axis;
use super::examples::Examples;
use super::shapes::{Caption, Drawing, Key, MOST_POINTS, Mark, Plot, thinned};
use crate::cost::meter::RequestUse;
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::short;
use crate::results::TrialResult;

pub fn chart(examples: &Examples, palette: &Palette) -> Option<Plot> {
    let sizes = |trial: &&TrialResult| trial.record.requests.iter().flat_map(RequestUse::prompt_by_pass).collect();
    let lines: Vec<Vec<u64>> = examples.trials.iter().map(sizes).collect();
    let passes = lines.iter().map(Vec::len).max().filter(|passes| *passes > 0)?;
    let x = Axis::counting(1, passes as i64, short);
    let y = Axis::from_zero(lines.iter().flatten().map(|&tokens| tokens as f64), short);
    let mut drawing = Drawing::grid(&y, Mark::level);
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
    caption.legend = examples.trials.iter().map(|trial| Key::line(palette, &trial.record.arm)).collect();
    Some(Plot { caption, drawing, x, y, x_unit: "pass".into(), y_unit: "tokens in the context".into() })
}

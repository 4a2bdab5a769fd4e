//! Leaves out the parts of a sweep that cannot run, such as programmatic calling on a model that lacks it.

use std::sync::Arc;

use super::settings::Point;
use crate::cost::catalog::PriceBook;
use crate::lint::{self, Lint, Severity};
use crate::record;
use crate::scenario::{Arm, Definition, Effect, Scenario, Source, Tool, ToolEntry};

/// The points without each arm that their value rules out, and a note on each such arm.
///
/// An error that every value of the sweep has is a mistake in the scenario, so its arm stays, and stops the run.
pub(super) fn playable(points: &[Point], book: &PriceBook) -> (Vec<Point>, Vec<String>) {
    let (mut kept, mut notes) = (Vec::new(), Vec::new());
    for sweep in points.chunk_by(|a, b| a.sweep.is_some() && b.sweep.is_some() && a.scenario.name == b.scenario.name) {
        if sweep.len() == 1 {
            kept.extend_from_slice(sweep);
            continue;
        }
        let errors: Vec<Vec<Vec<Lint>>> = sweep.iter().map(|point| errors_by_arm(&point.scenario, book)).collect();
        let is_everywhere = |arm: usize, rule| {
            errors.iter().all(|at_point| at_point.get(arm).is_some_and(|all| all.iter().any(|lint| lint.rule == rule)))
        };
        let before = kept.len();
        for (point, errors) in sweep.iter().zip(&errors) {
            let mut arms = Vec::new();
            for (index, (arm, errors)) in point.scenario.arms.iter().zip(errors).enumerate() {
                match errors.iter().find(|lint| !is_everywhere(index, lint.rule)) {
                    Some(lint) => {
                        notes.push(format!("{} leaves out {}: {}.", label(point), arm.name, lint.problem.message))
                    }
                    None => arms.push(arm.clone()),
                }
            }
            if !arms.is_empty() {
                kept.push(Point { scenario: Arc::new(with_arms(&point.scenario, arms)), ..point.clone() });
            }
        }
        if kept.len() == before {
            kept.extend_from_slice(sweep);
        }
    }
    (kept, notes)
}

fn label(point: &Point) -> String {
    let at = point.sweep.iter().map(|(at, _)| format!(" with {}={}", at.key, crate::util::words::plain(&at.value)));
    point.scenario.name.clone() + &at.collect::<String>()
}

fn with_arms(scenario: &Scenario, arms: Vec<Arm>) -> Scenario {
    let mut scenario = scenario.clone();
    scenario.arms = arms;
    scenario
}

fn errors_by_arm(scenario: &Scenario, book: &PriceBook) -> Vec<Vec<Lint>> {
    let mut tools = Vec::new();
    for (index, entry) in scenario.tools.iter().enumerate() {
        match entry {
            ToolEntry::Custom(tool) => tools.push(tool.clone()),
            // No server is started for this, so one tool stands for all of its tools.
            ToolEntry::Mcp(server) => tools.push(Tool {
                definition: Definition::new(format!("server_{index}"), "", serde_json::json!({ "type": "object" })),
                source: Source::Mcp(index),
                effect: Effect::Read,
                options: server.options.clone(),
            }),
            ToolEntry::BuiltIn(_) => {}
        }
    }
    let errors = |arm: &Arm| {
        let mut lints = lint::check(&with_arms(scenario, vec![arm.clone()]), &tools, book, record::today());
        lints.retain(|lint| lint.severity == Severity::Error);
        lints
    };
    scenario.arms.iter().map(errors).collect()
}

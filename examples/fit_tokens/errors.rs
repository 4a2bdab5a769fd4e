//! Errors by kind, as a Markdown table.

use std::collections::BTreeMap;

const MEDIAN_GOAL: f64 = 0.04;
const P90_GOAL: f64 = 0.10;

/// The errors of each kind, on the older tokenizer and on the newer.
#[derive(Default)]
pub struct Errors(BTreeMap<String, [Vec<f64>; 2]>);

impl Errors {
    pub fn add(&mut self, kind: &str, generation: usize, error: f64) {
        self.0.entry(kind.to_owned()).or_default()[generation].push(error.abs());
    }

    pub fn print(mut self, title: &str) {
        println!("\n| {title} | n | To 4.6: median / p90 | n | From 4.7: median / p90 |\n|---|--:|--:|--:|--:|");
        for (kind, generations) in &mut self.0 {
            let [old, new] = generations.each_mut().map(|errors| summary(errors));
            println!("| {kind} | {old} | {new} |");
        }
    }
}

fn summary(errors: &mut [f64]) -> String {
    if errors.is_empty() {
        return "0 | no data".to_owned();
    }
    errors.sort_by(f64::total_cmp);
    let [median, p90] = [50, 90].map(|percent| errors[(errors.len() * percent).div_ceil(100) - 1]);
    let miss = if median > MEDIAN_GOAL || p90 > P90_GOAL { " **miss**" } else { "" };
    format!("{} | {:.1}% / {:.1}%{miss}", errors.len(), median * 100.0, p90 * 100.0)
}

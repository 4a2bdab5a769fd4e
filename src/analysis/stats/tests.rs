//! Seeded experiments on log-normal costs. With `--nocapture` they print the figures of docs/method/statistics.md.

use fastrand::Rng;

use super::ratio::{ERROR_RATE, Pairs, Ratio, mean, quantile, rounds_for_verdict};
use super::rounds::{default_rounds, looks};
use super::trend::{Rerun, Trend, judge_pass_rate};
use crate::results::{Finding, Judgement, Rate};

const EXPERIMENTS: u32 = 2000;

/// The sizes of the tasks in each mix.
fn mixes() -> [(&'static str, Vec<f64>); 4] {
    [
        ("one task", vec![1.0]),
        ("5 tasks, one 50 times the rest", vec![1.0, 1.0, 1.0, 1.0, 50.0]),
        ("20 tasks of very unlike sizes", (0..20).map(|task| 1.4f64.powi(task)).collect()),
        ("10 alike", vec![1.0; 10]),
    ]
}

/// Costs with a log-sd of 0.25.
fn costs(random: &mut Rng, size: f64, rounds: u32) -> Vec<f64> {
    let mut normal = || (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
    (0..rounds).map(|_| size * (0.25 * normal()).exp()).collect()
}

fn record(random: &mut Rng, sizes: &[f64], true_ratio: f64, rounds: u32) -> Vec<Rerun> {
    let task = |size: &f64| Rerun { weight: 1.0, sides: [1.0, true_ratio].map(|by| costs(random, size * by, rounds)) };
    sizes.iter().map(task).collect()
}

fn first_rounds(tasks: &[Rerun], rounds: u32) -> Vec<Pairs> {
    let pairs = |task: &Rerun| {
        let [a, b] = task.sides.each_ref().map(|side| &side[..rounds as usize]);
        Pairs { weight: 1.0, means: [mean(a), mean(b)], rounds: a.iter().zip(b).map(|(a, b)| [*a, *b]).collect() }
    };
    tasks.iter().map(pairs).collect()
}

/// The share of experiments in which something happens.
fn share(name: &str, mut happens: impl FnMut(&mut Rng) -> bool) -> f64 {
    let mut random = Rng::with_seed(7);
    let share = Rate::of((0..EXPERIMENTS).map(|_| happens(&mut random))).share();
    println!("{name}: {:.2}%", share * 100.0);
    share
}

#[test]
fn the_interval_covers_the_true_ratio_in_every_mix_of_tasks() {
    for (mix, sizes) in mixes() {
        for rounds in [2, 3, 5, 10] {
            let coverage = share(&format!("coverage, {mix}, {rounds} rounds"), |random| {
                let ratio = Ratio::paired(&first_rounds(&record(random, &sizes, 0.5, rounds), rounds)).unwrap();
                ratio.interval(ERROR_RATE).is_some_and(|bounds| (bounds.low..=bounds.high).contains(&0.5))
            });
            assert!(coverage >= 0.93 && (rounds < 5 || coverage <= 0.97), "{coverage} with {mix} at {rounds} rounds");
        }
    }
}

#[test]
fn a_default_run_finds_a_halved_cost_and_seldom_invents_a_winner() {
    for (mix, sizes) in mixes() {
        let finding = |random: &mut Rng, true_ratio| {
            let tasks = record(random, &sizes, true_ratio, 10);
            let is_enough = |rounds: &u32| {
                let so_far = first_rounds(&tasks, *rounds);
                let parts = |arm: usize| so_far.iter().map(|task| task.weight * task.means[arm]).collect::<Vec<_>>();
                (0..2).all(|arm| rounds_for_verdict(&parts(arm)) <= *rounds)
            };
            let rounds = default_rounds(sizes.len()).find(is_enough).unwrap();
            Ratio::paired(&first_rounds(&tasks, rounds)).unwrap().finding(0.05, ERROR_RATE)
        };
        let found = share(&format!("finds a halved cost, {mix}"), |random| finding(random, 0.5) == Finding::Lower);
        let invented = share(&format!("false winners, {mix}"), |random| {
            matches!(finding(random, 1.0), Finding::Lower | Finding::Higher)
        });
        assert!(found >= 0.8 && invented <= 0.05, "found {found} and invented {invented} with {mix}");
    }
}

#[test]
fn looking_several_times_invents_no_more_winners() {
    let looks = looks(1, 30);
    let invented = share("false winners with --until-decided", |random| {
        let tasks = record(random, &[1.0], 1.0, 30);
        let at = |rounds: &u32| Ratio::paired(&first_rounds(&tasks, *rounds)).unwrap();
        let mut findings = looks.iter().map(|rounds| at(rounds).finding(0.05, ERROR_RATE / looks.len() as f64));
        matches!(findings.find(|finding| *finding != Finding::Inconclusive), Some(Finding::Lower | Finding::Higher))
    });
    assert!(invented <= 0.05, "{invented}");
}

#[test]
fn the_gate_seldom_stops_an_unchanged_cost_and_stops_a_doubled_one() {
    let [one, dominated, unlike, alike] = mixes();
    for ((mix, sizes), rounds, most_missed) in
        [(&one, 10, 0.0), (&dominated, 5, 0.01), (&dominated, 10, 0.0), (&unlike, 3, 0.001), (&alike, 2, 0.0)]
    {
        let passes = |random: &mut Rng, true_ratio| {
            Trend::of(&record(random, sizes, true_ratio, rounds)).unwrap().judge(1.05, 1).passes()
        };
        let alarms = share(&format!("false alarms, {mix}, {rounds} rounds"), |random| !passes(random, 1.0));
        let missed = share(&format!("doubled cost passes, {mix}, {rounds} rounds"), |random| passes(random, 2.0));
        assert!(alarms <= 0.05 && missed <= most_missed, "{alarms} alarms and {missed} missed with {mix}");
    }
}

#[test]
fn a_fall_in_the_pass_rate_is_noise_only_if_the_reference_failed_too() {
    let cases = [
        ((10, 10), (10, 10), 0.0, Judgement::Within),
        ((10, 10), (9, 10), 0.1, Judgement::Within),
        ((10, 10), (7, 10), 0.0, Judgement::CannotTell),
        ((10, 10), (2, 10), 0.0, Judgement::Past),
        ((90, 100), (87, 100), 0.0, Judgement::Noise),
        ((9, 10), (6, 10), 0.0, Judgement::CannotTell),
    ];
    for (before, after, allowed, expected) in cases {
        let [before, after] = [before, after].map(|(good, all)| Rate { good, all });
        assert_eq!(judge_pass_rate(before, after, allowed), expected, "{before} to {after}");
    }
    assert!((Rate { good: 10, all: 10 }.interval().low - 0.7225).abs() < 1e-3);
}

#[test]
fn a_quantile_lies_on_the_line_between_its_neighbours() {
    let at = |share| quantile(vec![40.0, 10.0, 30.0, 20.0], share);
    assert_eq!([at(0.0), at(0.5), at(0.75), at(1.0)], [10.0, 25.0, 32.5, 40.0].map(Some));
    assert_eq!([quantile(vec![7.0], 0.95), quantile(Vec::new(), 0.5)], [Some(7.0), None]);
}

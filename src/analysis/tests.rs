//! The verdict and the gate, over tables of made-up trials.

use serde_json::json;

use super::{Terms, analyse};
use crate::cost::catalog::PriceBook;
use crate::record::Origin;
use crate::results::Eligibility::{Eligible, Infeasible, LessAccurate, NoTrials, Unfinished};
use crate::results::{Evidence, Objective, Outcome, Results};

/// An arm's tasks. Each is its input tokens and a letter for each round: `p` passed, `w` wrong, `u` ungraded,
/// `c` cut off at a tenth of the cost, `i` infeasible, `v` void, and `R` a runaway that passed at 50 times the cost.
type Arm<'a> = &'a [(u64, &'a str)];

fn evidence(origin: Origin, arms: &[Arm]) -> Evidence {
    let (names, model) = (["a", "b", "c"], "claude-sonnet-5-5");
    let cases: &[&str] = if origin == Origin::Simulated { &["typical", "low", "high"] } else { &["typical"] };
    let mut trials = Vec::new();
    for (arm, tasks) in names.iter().zip(arms) {
        for (task, (tokens, rounds)) in tasks.iter().enumerate() {
            for ((round, letter), case) in
                (1..).zip(rounds.chars()).flat_map(|at| cases.iter().map(move |case| (at, case)))
            {
                let (status, tokens) = match letter {
                    'p' => ("passed", *tokens),
                    'R' => ("passed", tokens * 50),
                    'w' => ("failed", *tokens),
                    'u' => ("ungraded", *tokens),
                    'c' => ("failed", tokens / 10),
                    'i' => ("infeasible", tokens / 10),
                    _ => ("void", 0),
                };
                trials.push(json!({
                    "task": task.to_string(), "arm": arm, "round": round, "case": case, "recorded": "2027-01-01",
                    "status": status, "finished": letter != 'c', "failed_attempts": 0, "possibly_billed_attempts": 0,
                    "hidden_result_tokens": 0,
                    "requests": [{"passes": 1, "charges": [{"model": model, "tokens": {"input": tokens}}]}],
                }));
            }
        }
    }
    let arm = |name| json!({"name": name, "mode": "direct", "model": model, "cache": "none", "tools": null, "undocumented_tools": []});
    let setup = json!({
        "name": "s", "origin": origin, "replayed": false, "from_simulator": false, "is_private": false, "params": {},
        "changed": {}, "fingerprint": "", "volume": {"tasks_per_month": 1000}, "gate": {}, "margin": "5%",
        "tasks": (0..arms[0].len()).map(|task| json!({"id": task.to_string(), "weight": 1.0})).collect::<Vec<_>>(),
        "arms": names[..arms.len()].iter().map(arm).collect::<Vec<_>>(),
        "live_command": "callcost run s --live", "record_command": "callcost run s --live",
        "assumptions": [], "estimate": [], "measured": [], "stale": [], "notes": [],
    });
    Evidence { setup: serde_json::from_value(setup).unwrap(), trials: serde_json::from_value(trials.into()).unwrap() }
}

fn judge(origin: Origin, arms: &[Arm], reference: Option<&Results>) -> Results {
    let (book, today) = (&PriceBook::built_in(), jiff::civil::date(2027, 1, 1));
    analyse(vec![evidence(origin, arms)], None, Terms { book, objective: Objective::Cost, baseline: reference, today })
}

const RIGHT: &str = "pppppppppp";

#[test]
fn only_an_arm_that_does_the_work_can_win() {
    use Origin::{Live, Simulated};
    use Outcome::{Inconclusive, Same, TooFewRounds, Winner};
    #[rustfmt::skip]
    let cases: [(_, Arm, Arm, _, _, _, _); 14] = [
        // The origin, both arms, the outcome, the leader, the second arm's eligibility, and whether the gate passes.
        (Live, &[(9000, RIGHT)], &[(3000, RIGHT)], Winner, Some("b"), Eligible, true),
        (Live, &[(9000, RIGHT)], &[(8900, RIGHT)], Same, Some("b"), Eligible, true),
        (Live, &[(9000, "pppp")], &[(3000, "pppp")], TooFewRounds, Some("b"), Eligible, true),
        (Live, &[(9000, "ppppp")], &[(3000, "ppppv")], TooFewRounds, Some("b"), Eligible, true),
        (Live, &[(9000, RIGHT)], &[(3000, "wwwwwwwwww")], Winner, Some("a"), LessAccurate, true),
        (Live, &[(9000, RIGHT)], &[(3000, "pppppppwww")], Inconclusive, Some("a"), LessAccurate, true),
        (Live, &[(9000, "uuuuuuuuuu")], &[(9000, "uccccccccc")], Winner, Some("a"), LessAccurate, false),
        (Live, &[(9000, RIGHT)], &[(9000, "cccccccccc")], Inconclusive, Some("a"), Unfinished, false),
        (Live, &[(9000, "wwwww")], &[(3000, "wwwww")], Inconclusive, None, LessAccurate, false),
        (Live, &[(9000, RIGHT), (9000, RIGHT)], &[(3000, RIGHT), (3000, "")], TooFewRounds, None, NoTrials, true),
        (Simulated, &[(9000, "u")], &[(3000, "u")], Winner, Some("b"), Eligible, true),
        (Simulated, &[(9000, "u")], &[(3000, "i")], Winner, Some("a"), Infeasible, true),
        (Simulated, &[(9000, "u")], &[(3000, "c")], Inconclusive, Some("a"), Unfinished, false),
        (Simulated, &[(9000, "i")], &[(3000, "i")], Inconclusive, None, Infeasible, false),
    ];
    for (origin, a, b, outcome, leader, eligibility, passes) in cases {
        let results = judge(origin, &[a, b], None);
        let (scenario, arm) = (&results.scenarios[0], &results.scenarios[0].arms[1]);
        assert_eq!(
            (scenario.verdict.outcome, scenario.leader.as_deref(), arm.eligibility, results.passed()),
            (outcome, leader, eligibility, passes),
            "{a:?} against {b:?}"
        );
        let has_forecast = scenario.forecast.iter().any(|month| month.arm == "b");
        let priced = [arm.cost_per_task_usd.is_some(), arm.per_task.cost_usd.is_some(), has_forecast];
        assert_eq!(priced, [eligibility.does_every_task(); 3], "{b:?}");
    }
}

#[test]
fn a_cut_off_trial_does_not_lower_the_cost_of_its_task() {
    let results = judge(Origin::Live, &[&[(9000, "uuuuuuuuuu")], &[(9000, "uccccccccc")]], None);
    let arms = &results.scenarios[0].arms;
    assert_eq!((arms[1].cost_per_task_usd, arms[1].unfinished), (arms[0].cost_per_task_usd, 9));
}

#[test]
fn ungraded_tasks_do_not_hide_wrong_answers() {
    let arm = |graded| [[(1000, graded)].as_slice(), &[(1000, "uuuuu"); 30]].concat();
    let results = judge(Origin::Live, &[&arm("ppppp"), &arm("wwwww")], None);
    let wrong = &results.scenarios[0].arms[1];
    assert_eq!((wrong.passed, wrong.graded, wrong.eligibility), (Some(0), 5, LessAccurate));
}

#[test]
fn unlike_tasks_need_rounds_and_not_more_tasks() {
    for (sizes, rounds, outcome) in [
        ([1, 1, 1, 1, 50], "pppp", Outcome::TooFewRounds),
        ([1, 1, 1, 1, 50], "ppppp", Outcome::Winner),
        ([1; 5], "p", Outcome::TooFewRounds),
        ([1; 5], "pp", Outcome::Winner),
    ] {
        let [dear, cheap] = [3000, 2000].map(|tokens| sizes.map(|size| (size * tokens, rounds)));
        let results = judge(Origin::Live, &[&dear, &cheap], None);
        assert_eq!(results.scenarios[0].verdict.outcome, outcome, "{sizes:?} in {rounds}");
    }
}

#[test]
fn the_gate_passes_only_what_is_no_worse_than_the_reference() {
    use Origin::{Live, Simulated};
    #[rustfmt::skip]
    let cases: [(_, Arm, Arm, &[&str]); 12] = [
        // The origin, the reference run, this run, and the checks that fail.
        (Live, &[(1000, RIGHT)], &[(1040, RIGHT)], &[]),
        (Live, &[(1000, RIGHT)], &[(1100, RIGHT)], &["cost of a"]),
        (Live, &[(1000, RIGHT)], &[(1000, "pppppppppR")], &["cost of a"]),
        (Live, &[(1000, "p")], &[(1300, "p")], &["cost of a"]),
        (Live, &[(1000, RIGHT)], &[(1000, "pppppppwww")], &["pass rate of a"]),
        (Live, &[(1000, "ppppppppww")], &[(1001, "pppppppwww")], &[]),
        (Live, &[(1000, "uuuuuuuuuu")], &[(1000, "uccccccccc")], &["every trial finished"]),
        (Live, &[(1000, "uu")], &[(1000, "cc")], &["every trial finished", "cost of a"]),
        (Live, &[(1000, "pp"), (1000, "uu")], &[(1000, "ww"), (1000, "uu")], &["pass rate of a"]),
        (Live, &[(1000, "pp"), (9000, "pp")], &[(1000, "pp")], &["no task is missing"]),
        (Simulated, &[(1000, "u")], &[(1040, "u")], &[]),
        (Simulated, &[(1000, "u")], &[(1060, "u")], &["cost of a"]),
    ];
    for (origin, before, after, expected) in cases {
        let results = judge(origin, &[after], Some(&judge(origin, &[before], None)));
        let failed: Vec<&str> = results.checks.iter().filter(|check| !check.passed).map(|check| &*check.name).collect();
        assert_eq!(failed, expected, "{before:?} to {after:?}");
    }
}

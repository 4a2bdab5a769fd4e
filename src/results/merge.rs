//! Turns saved results back into evidence, joining the shards of one run.

use std::collections::HashSet;

use super::evidence::{Evidence, TrialRecord};
use super::schema::Results;
use super::status::Status;
use crate::util::problem::{Problem, Result};

/// The evidence in these results, each with the name of its file. Scenarios of one name must be shards of one run.
pub fn merge(saved: Vec<(String, Results)>) -> Result<Vec<Evidence>> {
    let mut merged: Vec<(String, String, Evidence)> = Vec::new();
    for (file, scenario) in
        saved.into_iter().flat_map(|(file, results)| results.scenarios.into_iter().map(move |s| (file.clone(), s)))
    {
        let trials = scenario.trials.into_iter().map(|trial| trial.record).collect();
        let shard = Evidence { setup: scenario.setup, trials };
        let Some((label, first_file, whole)) = merged.iter_mut().find(|(label, ..)| *label == scenario.label) else {
            merged.push((scenario.label, file, shard));
            continue;
        };
        if (&whole.setup.provenance.fingerprint, whole.setup.provenance.origin)
            != (&shard.setup.provenance.fingerprint, shard.setup.provenance.origin)
        {
            let message = format!(
                "`{label}` is not the same scenario in {first_file} and {file}: its prompts, tools, arms or origin differ"
            );
            return Err(Problem::new(message).help("merge only shards of one run"));
        }
        let finished = |evidence: &Evidence| -> HashSet<_> {
            let counted = evidence.trials.iter().filter(|trial| trial.status != Status::Void);
            counted
                .filter_map(|trial| Some((trial.round, trial.task.clone()?, trial.arm.clone(), trial.case)))
                .collect()
        };
        if let Some((round, ..)) = finished(whole).intersection(&finished(&shard)).min() {
            let message =
                format!("{file} is a duplicate: it repeats round {round} of `{label}`, which an earlier file holds");
            return Err(Problem::new(message).help("give each shard once; the same trials twice are not more evidence"));
        }
        // Shards that replay one folder all hold its priming requests.
        let is_new = |trial: &TrialRecord| {
            trial.task.is_some() || !whole.trials.iter().any(|t| t.task.is_none() && t.requests == trial.requests)
        };
        let new: Vec<_> = shard.trials.into_iter().filter(is_new).collect();
        whole.trials.extend(new);
        whole.trials.sort_by_key(|trial| (trial.case, trial.task.is_some(), trial.round));
        whole.setup.stale.extend(shard.setup.stale);
    }
    Ok(merged.into_iter().map(|(.., evidence)| evidence).collect())
}

//! callcost's own recordings, which are folders.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use super::{Found, LARGEST_DOCUMENT, Recording, Sink};
use crate::record::fixture::Store;
use crate::record::{Case, Origin, TrialKey};
use crate::util::files;

/// The recording that a path is, or is a part of.
pub fn store_of(path: &Path) -> Option<Store> {
    Store::at(path).or_else(|| Store::holding(path))
}

/// Hands over the trials at or under `path`.
pub fn read(store: &Store, path: &Path, sink: &mut Sink) -> Result<Recording, String> {
    let mut trials = store.trials().map_err(|problem| match problem.place {
        Some(place) => format!("{}: {}", place.file.display(), problem.message),
        None => problem.message,
    })?;
    if path != store.folder() {
        let keys = keys_under(path);
        trials.retain(|trial| keys.contains(&trial.key));
    }
    // The low and high cases are the same trial under other assumptions, not more traffic.
    trials.retain(|trial| trial.key.case == Case::Typical);
    trials.iter().for_each(|trial| sink(Found::Trial(trial)));
    let simulated = trials.iter().any(|trial| trial.origin == Origin::Simulated);
    let format = if simulated { "simulated fixture" } else { "fixture" };
    Ok(Recording { format: Some(format), simulated, damage: None })
}

fn keys_under(path: &Path) -> HashSet<TrialKey> {
    #[derive(Deserialize)]
    struct Keyed {
        key: TrialKey,
    }
    let key = |file: &Path| serde_json::from_str::<Keyed>(&files::read_text(file, LARGEST_DOCUMENT).ok()?).ok();
    walkdir::WalkDir::new(path).into_iter().flatten().filter_map(|entry| Some(key(entry.path())?.key)).collect()
}

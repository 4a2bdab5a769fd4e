//! callcost's own recordings, which are folders.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use super::decode::source::LARGEST_DOCUMENT;
use super::format::{Contents, Sink};
use super::found::Found;
use crate::record::fixture::Store;
use crate::record::{Case, TrialKey};
use crate::util::files;

/// Hands over the trials at or under `path`.
pub fn read(store: &Store, path: &Path, sink: &mut Sink) -> Result<Contents, String> {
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
    for trial in &trials {
        sink(Found::Trial(trial));
    }
    let simulated = trials.iter().any(|trial| !trial.origin.is_measured());
    let format = if simulated { "simulated fixture" } else { "fixture" };
    Ok(Contents { format: Some(format), damage: None })
}

fn keys_under(path: &Path) -> HashSet<TrialKey> {
    #[derive(Deserialize)]
    struct Keyed {
        key: TrialKey,
    }
    let key = |file: &Path| serde_json::from_str::<Keyed>(&files::read_text(file, LARGEST_DOCUMENT).ok()?).ok();
    walkdir::WalkDir::new(path).into_iter().flatten().filter_map(|entry| Some(key(entry.path())?.key)).collect()
}

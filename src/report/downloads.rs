//! The files that containers produced.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::record::{StoredFile, TrialKey};
use crate::util::files::{self, safe_name};
use crate::util::problem::{Problem, Result};

/// Writes each file under `files/`, by its scenario's label and its trial.
pub fn write_downloads(downloads: &[(String, TrialKey, StoredFile)], folder: &Path) -> Result<()> {
    for (label, key, file) in downloads {
        // The container chose the name, so only its last part is trusted.
        let base_name = Path::new(file.name.rsplit('\\').next().unwrap_or_default())
            .file_name()
            .map(|name| name.to_string_lossy().into_owned());
        let base_name = base_name
            .filter(|name| name.len() < 200 && !name.contains(char::is_control))
            .unwrap_or_else(|| safe_name(&file.file_id));
        let trial = [label, key.task.as_deref().unwrap_or_default(), &key.arm, &key.round.to_string()].map(safe_name);
        let path = folder.join("files").join(trial.iter().collect::<PathBuf>()).join(base_name);
        let bytes = BASE64_STANDARD.decode(&*file.content).map_err(|error| Problem::io("write", &path, error))?;
        files::write(&path, &bytes)?;
    }
    Ok(())
}

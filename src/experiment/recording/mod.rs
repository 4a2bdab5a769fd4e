//! Opens a scenario's recording, and brings old trials up to today's names, redaction key and defaults.

pub mod first_release;
mod rekey;
pub mod renames;

use std::path::Path;

use super::prepared::Prepared;
use super::settings::{Experiment, Point};
use crate::api::Text;
use crate::privacy::git;
use crate::record::fixture::{Store, Writer};
use crate::record::{Origin, StoredFile};
use crate::scenario::ToolEntry;
use crate::util::files::{self, MIB};
use crate::util::problem::Result;

const LARGEST_UPLOAD: u64 = 500 * MIB;

/// Locks a scenario's recording, once git has been told whether to ignore it.
pub(super) fn open_writer(prepared: &Prepared, origin: Origin) -> Result<Writer> {
    let store = Store::of(prepared.scenario, origin, prepared.experiment.fixtures.as_deref());
    let writer = store.writer()?;
    tell_git(prepared, &store)?;
    Ok(writer)
}

/// Keeps a scenario's recordings from git if they are private, or lets git see them once the scenario says so.
pub(super) fn tell_git(prepared: &Prepared, store: &Store) -> Result<()> {
    let folder = store.scenario_folder();
    if prepared.scenario.commit_fixtures {
        git::show_fixtures(folder)?;
    } else if prepared.scenario.is_private() && git::hide_fixtures(folder)? {
        prepared.experiment.note(git::notice(folder));
    }
    Ok(())
}

/// What the MCP servers listed when the scenario was last recorded.
pub(super) fn recorded_mcp_tools(experiment: &Experiment, point: &Point, origin: Origin) -> Result<Option<Text>> {
    if !point.scenario.tools.iter().any(|entry| matches!(entry, ToolEntry::Mcp(_))) {
        return Ok(None);
    }
    let recording = Store::of(&point.scenario, origin, experiment.fixtures.as_deref()).open()?;
    Ok(recording.newest()?.and_then(|trial| trial.mcp_tools))
}

/// A file to upload, and its record without an id.
pub(super) fn read_upload(file: &Path) -> Result<(Vec<u8>, StoredFile)> {
    let bytes = files::read_bytes(file, LARGEST_UPLOAD)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let content = format!("{name} {:016x}", xxhash_rust::xxh3::xxh3_64(&bytes)).into();
    Ok((bytes, StoredFile { file_id: String::new(), name, content }))
}

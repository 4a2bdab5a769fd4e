//! Writes a first scenario: a sample, or one made from the user's tools or traffic.

mod cleaner;
mod new_files;
mod options;
mod paths;
mod sample;
mod script;
mod starter;
mod text;
mod traffic;
mod workload;

use std::path::{Path, PathBuf};

use self::new_files::{NewFiles, scenario_folder};
pub use self::options::Options;
use crate::privacy::redact::Redactor;
use crate::util::problem::{Problem, Result};

/// Writes a project's first scenarios, and gives the paths written. A failure leaves no new folder behind.
pub async fn write_project(project: &Path, options: &Options<'_>) -> Result<(Vec<PathBuf>, NewFiles)> {
    let folder = scenario_folder(project);
    let _new_folders = RemovedIfEmpty(folder.ancestors().take_while(|folder| !folder.exists()).collect());
    std::fs::create_dir_all(&folder).map_err(|error| Problem::io("create", &folder, error))?;
    let files = match options.from {
        Some(source) => from_source(source, &folder, options).await?,
        None => demo(),
    };
    Ok((files.write(project)?, files))
}

struct RemovedIfEmpty<'a>(Vec<&'a Path>);

impl Drop for RemovedIfEmpty<'_> {
    fn drop(&mut self) {
        for folder in &self.0 {
            std::fs::remove_dir(folder).ok();
        }
    }
}

async fn from_source(source: &str, folder: &Path, options: &Options<'_>) -> Result<NewFiles> {
    Redactor::new(options.redact)?;
    if source.starts_with("http://") || source.starts_with("https://") {
        return starter::from_mcp(&starter::http(source, options.headers)?, folder, options.redact).await;
    }
    if !options.headers.is_empty() {
        return Err(Problem::new("--header is for an MCP server's URL, and --from is not one")
            .help("give a command its credential as a variable, as in --from 'KEY=${KEY} my-server'"));
    }
    let path = Path::new(source);
    if !path.exists() || is_program(path) {
        let is_one_word = !source.contains([' ', ':']);
        if is_one_word && !path.exists() && (source.contains('/') || path.extension().is_some()) {
            return Err(Problem::new(format!("{source} does not exist")));
        }
        return starter::from_mcp(&starter::stdio(source, folder)?, folder, options.redact).await;
    }
    traffic::from_traffic(path, options)?.map_or_else(|| starter::from_definitions(path, folder, options.redact), Ok)
}

/// The sample project.
fn demo() -> NewFiles {
    let mut new = NewFiles::default();
    new.add_scenario("stock-check", include_str!("demo/stock-check.yaml"));
    new.files.push(("stock-check/warehouses.csv".into(), include_str!("demo/warehouses.csv").into()));
    new.files.push(("stock-check/stock.csv".into(), include_str!("demo/stock.csv").into()));
    new
}

/// A script or a binary. Some file systems mark every file as executable, so its start has to say so too.
fn is_program(path: &Path) -> bool {
    use std::io::Read;
    let mut start = [0; 4];
    let is_read = path.is_file() && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    #[cfg(unix)]
    let is_read = is_read && path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o111 != 0);
    is_read && matches!(start, [b'#', b'!', ..] | [0x7f, b'E', b'L', b'F'] | [0xcf, 0xfa, 0xed, 0xfe])
}

//! The arguments that several commands take.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cost::catalog::PriceBook;
use crate::scenario::{self, Overrides, Scenario};
use crate::util::problem::Result;

#[derive(clap::Args)]
pub struct Scenarios {
    /// Scenario files, or folders of them
    #[arg(value_name = "PATH", default_value = "scenarios")]
    pub paths: Vec<PathBuf>,
    /// Where the recordings are kept [default: fixtures/ beside the scenario's folder]
    #[arg(long, value_name = "DIR")]
    pub fixtures: Option<PathBuf>,
}

impl Scenarios {
    pub fn load(&self, overrides: &Overrides) -> Result<Vec<Scenario>> {
        scenario::find(&self.paths)?.iter().map(|file| Scenario::load_with(file, overrides)).collect()
    }
}

#[derive(clap::Args)]
pub struct Prices {
    /// A file of prices that adds to or overrides the built-in ones
    #[arg(long = "prices", value_name = "FILE")]
    pub file: Option<PathBuf>,
}

impl Prices {
    pub fn book(&self) -> Result<Arc<PriceBook>> {
        PriceBook::load(self.file.as_deref()).map(Arc::new)
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like employees=20")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

pub fn volume(text: &str) -> Result<u64, &'static str> {
    let tasks = text.replace('_', "").parse().ok().filter(|tasks| (1..=scenario::MOST_TASKS_A_MONTH).contains(tasks));
    tasks.ok_or("write a whole number from 1 to a trillion, such as 100000")
}

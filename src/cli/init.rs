//! `callcost init`: writes a working scenario.

use std::path::{Path, PathBuf};

use super::{Exit, console};
use crate::cost::catalog::PriceBook;
use crate::init::{self, Options, Plan};
use crate::privacy::redact::Redactor;
use crate::util::problem::{Problem, Result};

const DEFAULT_SAMPLE: u32 = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder; scenarios go in DIR/scenarios
    #[arg(value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// A JSON file of tool definitions, an MCP server (its URL, or its command line in quotes), or traffic that
    /// `tally` reads
    #[arg(long, value_name = "SOURCE")]
    from: Option<String>,
    /// Draw this many weighted tasks from the traffic [default: 50]
    #[arg(long, value_name = "N", requires = "from", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    sample: Option<u32>,
    /// Seeds the draw
    #[arg(long, value_name = "N", default_value_t = 1, requires = "from")]
    seed: u64,
    /// Replace matches with stand-ins: a built-in name such as `email`, or a regular expression (repeatable)
    #[arg(long, value_name = "PATTERN", requires = "from")]
    redact: Vec<String>,
    /// A header for an MCP server's URL, such as 'Authorization: Bearer ${TOKEN}' (repeatable)
    #[arg(long, value_name = "HEADER", requires = "from")]
    header: Vec<String>,
    /// A file of prices, for a recorded model that the built-in book lacks
    #[arg(long, value_name = "FILE", requires = "from")]
    prices: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let folder = init::scenario_folder(&args.project);
    let new_folders: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    std::fs::create_dir_all(&folder).map_err(|error| Problem::io("create", &folder, error))?;
    let outcome = plan(&args, &folder).await.and_then(|plan| Ok((plan.write(&args.project)?, plan)));
    let (written, plan) =
        outcome.inspect_err(|_| new_folders.iter().for_each(|empty| drop(std::fs::remove_dir(empty))))?;

    plan.unreadable.iter().for_each(console::error);
    plan.notes.iter().for_each(console::say);
    let mut lines: Vec<String> = written.iter().map(|path| format!("Wrote {}", path.display())).collect();
    let word = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let prices = args.prices.map(|file| format!(" --prices {}", word(&file))).unwrap_or_default();
    lines.push(format!("\nNext, for a free estimate:\n  callcost run {} --simulate{prices}", word(&args.project)));
    console::print(&crate::report::printable(&lines.join("\n")));
    Ok(if plan.unreadable.is_empty() { Exit::Done } else { Exit::Incomplete })
}

async fn plan(args: &Args, folder: &Path) -> Result<Plan> {
    let Some(source) = &args.from else { return Ok(init::demo()) };
    Redactor::new(&args.redact)?;
    if source.starts_with("http://") || source.starts_with("https://") {
        return init::from_mcp(&init::http(source, &args.header)?, folder, &args.redact).await;
    }
    if !args.header.is_empty() {
        return Err(Problem::new("--header is for an MCP server's URL, and --from is not one")
            .help("give a command its credential as a variable, as in --from 'KEY=${KEY} my-server'"));
    }
    let path = Path::new(source);
    if !path.exists() || is_program(path) {
        let is_one_word = !source.contains([' ', ':']);
        if is_one_word && !path.exists() && (source.contains('/') || path.extension().is_some()) {
            return Err(Problem::new(format!("{source} does not exist")));
        }
        return init::from_mcp(&init::stdio(source, folder)?, folder, &args.redact).await;
    }
    let options = Options {
        sample: args.sample.unwrap_or(DEFAULT_SAMPLE) as usize,
        seed: args.seed,
        redact: &args.redact,
        book: &PriceBook::load(args.prices.as_deref())?,
        today: console::today(),
    };
    init::from_traffic(path, &options)?.map_or_else(|| init::from_definitions(path, folder, &args.redact), Ok)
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

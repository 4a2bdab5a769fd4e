//! Fits the token estimator, writes data/tokens.tsv, and prints the errors on what each fit was not shown.
//!
//! `cargo run --release --example fit_tokens -- EXCHANGES.jsonl SAMPLES.jsonl...`

mod errors;
mod requests;
mod solve;
mod texts;

use std::error::Error;
use std::path::{Path, PathBuf};

use callcost::internals::cost::catalog::Tokenizer;
use callcost::internals::cost::tokens::Weights;
use callcost::internals::util::files;
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [exchanges, _, ..] = &paths[..] else {
        return Err("usage: fit_tokens EXCHANGES.jsonl SAMPLES.jsonl...".into());
    };
    let mut samples = Vec::new();
    for path in &paths[1..] {
        let incomplete = || format!("a line of {} lacks kind, text, tokens_to_4_6 or tokens_from_4_7", path.display());
        for line in json_lines(path)? {
            samples.push(texts::Sample::read(&line).ok_or_else(incomplete)?);
        }
    }

    let [old, new] = [0, 1].map(|generation| texts::fit(samples.iter(), generation));
    let text_only = [Weights::new(Tokenizer::To46, old.clone()), Weights::new(Tokenizer::From47, new.clone())];
    let observations = requests::observe(&json_lines(exchanges)?, &text_only);
    let [old_parts, new_parts] = requests::fit(observations.iter());
    write_table(&[old, old_parts].concat(), &[new, new_parts].concat())?;

    requests::validate(&observations);
    texts::validate(&samples);
    Ok(())
}

fn json_lines(path: &Path) -> Result<Vec<Value>> {
    Ok(files::read_text(path, 1024 * files::MIB)?
        .lines()
        .map(serde_json::from_str)
        .collect::<serde_json::Result<_>>()?)
}

fn write_table(old: &[f64], new: &[f64]) -> Result<()> {
    let mut table =
        "# Written by examples/fit_tokens; see docs/method/tokens.md.\n# name\tto_4_6\tfrom_4_7\n".to_owned();
    table.extend(Weights::names().zip(old).zip(new).map(|((name, old), new)| format!("{name}\t{old:.3}\t{new:.3}\n")));
    Ok(files::write(&Path::new(env!("CARGO_MANIFEST_DIR")).join("data/tokens.tsv"), table.as_bytes())?)
}

//! Writes the tokens of cl100k and of o200k, in rank order, each after a byte that gives its length.
//!
//! The encoder that comes with them takes longer to load than the rest of a short run.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for (name, encoder) in [("cl100k", tiktoken_rs::cl100k_base()?), ("o200k", tiktoken_rs::o200k_base()?)] {
        let mut list = Vec::new();
        // A gap in the ranks parts the ordinary tokens from the special ones.
        for token in (0..).map_while(|rank| encoder.decode_bytes(&[rank]).ok()) {
            list.push(u8::try_from(token.len())?);
            list.extend_from_slice(&token);
        }
        std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join(name), list)?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

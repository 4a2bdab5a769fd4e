//! Writes the tokens of cl100k and of o200k, in rank order, each after a byte that gives its length.
//!
//! The encoder that comes with them takes 35 MB and 20 ms to load, which is more than the rest of a short run.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for (name, tokenizer) in [("cl100k", bpe_openai::cl100k_base()), ("o200k", bpe_openai::o200k_base())] {
        let mut list = Vec::new();
        for rank in 0..u32::try_from(tokenizer.bpe.num_tokens())? {
            let token = tokenizer.bpe.token_bytes(rank);
            list.push(u8::try_from(token.len())?);
            list.extend_from_slice(token);
        }
        std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join(name), list)?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

//! Writes cl100k's tokens, in rank order, each after a byte that gives its length.
//!
//! The encoder that comes with them takes 35 MB and 20 ms to load, which is more than the rest of a short run.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let encoder = &bpe_openai::cl100k_base().bpe;
    let mut list = Vec::new();
    for rank in 0..u32::try_from(encoder.num_tokens())? {
        let token = encoder.token_bytes(rank);
        list.push(u8::try_from(token.len())?);
        list.extend_from_slice(token);
    }
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("cl100k"), list)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

//! Writes the tokens of cl100k and of o200k, each with a hash table, so that a run has no vocabulary to load.

#[path = "src/cost/tokens/slots.rs"]
mod slots;

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    for (name, encoder) in [("cl100k", tiktoken_rs::cl100k_base()?), ("o200k", tiktoken_rs::o200k_base()?)] {
        // A gap in the ranks parts the ordinary tokens from the special ones.
        let tokens: Vec<Vec<u8>> = (0..).map_while(|rank| encoder.decode_bytes(&[rank]).ok()).collect();
        let (mut list, mut table) = (Vec::new(), vec![slots::EMPTY; 2 * tokens.len() + 1]);
        for (rank, token) in (0u32..).zip(&tokens) {
            let free = slots::places(token, table.len()).find(|place| table[*place] == slots::EMPTY);
            table[free.ok_or("the table is full")?] = u32::try_from(list.len())?;
            list.extend_from_slice(&rank.to_le_bytes()[..3]);
            list.push(u8::try_from(token.len())?);
            list.extend_from_slice(token);
        }
        std::fs::write(folder.join(format!("{name}.list")), list)?;
        std::fs::write(
            folder.join(format!("{name}.slots")),
            table.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
        )?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

//! The many spellings of one model's id.

/// The id without what a gateway or a cloud puts around it, in lower case, and with Claude's version written as the API writes it:
/// `anthropic/Claude-4.6-Sonnet` gives `claude-sonnet-4-6`. A date stays.
pub(super) fn respelled(id: &str) -> String {
    let id = id.trim().rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    // Claude Code marks the long context window so.
    let id = id.trim_end_matches("[1m]");
    let id = id.split_once("anthropic.").map_or(id, |(_, on_bedrock)| on_bedrock);
    if !id.starts_with("claude-") {
        return id.trim_start_matches("openai.").to_owned();
    }
    let mut parts: Vec<&str> = id.split(['-', '.', '@']).filter(|part| !is_of_cloud(part)).collect();
    let version = parts[1..].iter().take_while(|part| is_number(part, 1)).count();
    // Only version 3 stands before the family's name.
    if version > 0 && parts[1] > "3" && parts.len() > version + 1 {
        parts[1..version + 2].rotate_right(1);
    }
    parts.join("-")
}

/// Whether this part of an id is a cloud's own: a revision such as `v1:0`, a context size such as `48k`, or `default`.
fn is_of_cloud(part: &str) -> bool {
    matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..] | [b'0'..=b'9', .., b'k'] | b"default")
}

/// The id without `-latest`, `-20250929`, `@20250929` or `-2025-09-29`.
pub(super) fn undated(id: &str) -> &str {
    let ends: Vec<&str> = id.rsplitn(4, ['-', '@']).collect();
    match ends[..] {
        [end, _, ..] if end == "latest" || is_number(end, 8) => &id[..id.len() - end.len() - 1],
        [day, month, year, name] if is_number(day, 2) && is_number(month, 2) && is_number(year, 4) => name,
        _ => id,
    }
}

fn is_number(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit())
}

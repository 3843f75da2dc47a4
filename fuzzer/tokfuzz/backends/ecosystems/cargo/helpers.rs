//! Functions that any adapter.rs may call. A host or a repro gets only the ones that its adapter uses.

use crate::Result;

fn read_ranks<Map: FromIterator<(Vec<u8>, u32)>>(rank_file: &str) -> Result<Map> {
    use base64::prelude::*;
    let file = std::fs::read_to_string(rank_file)?;
    let pairs = file.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
    pairs.map(|(token, rank)| Ok((BASE64_STANDARD.decode(token)?, rank.trim().parse()?))).collect()
}

/// Whether a tokenizer.json sets the block `padding` or `truncation`. With such a block, a batch or a list of
/// segments rightly gives other ids than the same texts encoded one by one.
fn has_block(json_file: &str, name: &str) -> Result<bool> {
    let (json, key) = (std::fs::read_to_string(json_file)?, format!("\"{name}\""));
    Ok(json.match_indices(&key).any(|(at, _)| {
        let rest = json[at + key.len()..].trim_start().strip_prefix(':');
        rest.is_some_and(|value| value.trim_start().starts_with('{'))
    }))
}

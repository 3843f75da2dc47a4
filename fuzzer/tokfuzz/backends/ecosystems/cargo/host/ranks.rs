//! Reads a rank file and its markers, for the crates that take them as maps.

use std::collections::HashSet;

use base64::{engine::general_purpose::STANDARD, Engine};
use serde_json::Value;

use crate::protocol::{id, items, string, unsupported, Call, Reply};

pub fn read<Map: FromIterator<(Vec<u8>, u32)>>(tokenizer: &Value) -> Reply<Map> {
    let (Some(path), true) = (tokenizer["rank_file"].as_str(), tokenizer["pattern"].is_string()) else {
        return unsupported("it needs a rank file and a split pattern");
    };
    std::fs::read_to_string(path)?
        .lines()
        .filter_map(|line| line.trim().split_once(char::is_whitespace))
        .map(|(token, rank)| Ok((STANDARD.decode(token)?, rank.trim().parse()?)))
        .collect()
}

pub fn markers<Map: FromIterator<(String, u32)>>(tokenizer: &Value) -> Map {
    let pair = |marker: &Value| (string(&marker["text"]).to_owned(), id(&marker["id"]));
    items(&tokenizer["markers"]).iter().map(pair).collect()
}

/// These crates know nothing of `skip_special_tokens`; their callers filter the ids.
pub struct SpecialIds(HashSet<u32>);

impl SpecialIds {
    pub fn of(tokenizer: &Value) -> Self {
        let special = items(&tokenizer["markers"]).iter().filter(|marker| marker["special"] == true);
        Self(special.map(|marker| id(&marker["id"])).collect())
    }

    pub fn ids_to_decode(&self, call: &Call) -> Vec<u32> {
        let mut ids = call.ids();
        if call.skips_special_tokens() {
            ids.retain(|id| !self.0.contains(id));
        }
        ids
    }
}

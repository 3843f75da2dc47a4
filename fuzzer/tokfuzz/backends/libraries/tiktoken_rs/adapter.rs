//! tiktoken-rs, called as vLLM's Rust frontend calls it: every marker allowed, and lossy decoding.

use crate::{read_ranks, Result};
use std::collections::HashSet;
use tiktoken_rs::CoreBPE;

struct Tokenizer {
    bpe: CoreBPE,
    known_ids: HashSet<u32>,
}

fn load(rank_file: String, pattern: String, marker_ids: Vec<(String, u32)>) -> Result<Tokenizer> {
    let ranks: Vec<_> = read_ranks(&rank_file)?;
    let known_ids = ranks.iter().map(|pair| pair.1).chain(marker_ids.iter().map(|pair| pair.1)).collect();
    let bpe = CoreBPE::new(ranks.into_iter().collect(), marker_ids.into_iter().collect(), &pattern)?;
    Ok(Tokenizer { bpe, known_ids })
}

fn encode(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.bpe.encode_with_special_tokens(&text))
}

fn encode_ordinary(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.bpe.encode_ordinary(&text))
}

/// This method is the only decoder that accepts partial characters and is public in every release.
fn decode(tokenizer: &Tokenizer, ids: Vec<u32>) -> Result<String> {
    let bytes: Vec<u8> = tokenizer.bpe._decode_native_and_split(ids).flatten().collect();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// `_decode_native_and_split` expects its caller to have checked the ids.
fn refuse_decode(tokenizer: &Tokenizer, ids: Vec<u32>) -> Option<&'static str> {
    ids.iter().any(|id| !tokenizer.known_ids.contains(id)).then_some("an unknown id")
}

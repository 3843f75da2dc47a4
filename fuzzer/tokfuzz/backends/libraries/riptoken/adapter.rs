//! riptoken, called as vLLM's Rust frontend calls it: every marker allowed, and lossy decoding.

use crate::{read_ranks, Result};
use riptoken::CoreBPE;
use std::collections::HashSet;

struct Tokenizer {
    bpe: CoreBPE,
    markers: HashSet<&'static str>,
}

fn load(rank_file: String, pattern: String, marker_ids: Vec<(String, u32)>) -> Result<Tokenizer> {
    let markers = marker_ids.iter().map(|(text, _)| &*text.clone().leak()).collect();
    let bpe = CoreBPE::new(read_ranks(&rank_file)?, marker_ids.into_iter().collect(), &pattern)?;
    Ok(Tokenizer { bpe, markers })
}

fn encode(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.bpe.encode(&text, &tokenizer.markers))
}

fn encode_ordinary(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.bpe.encode_ordinary(&text))
}

fn encode_batch(tokenizer: &Tokenizer, texts: Vec<String>) -> Result<Vec<Vec<u32>>> {
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    Ok(tokenizer.bpe.encode_batch(&texts, &tokenizer.markers))
}

fn decode(tokenizer: &Tokenizer, ids: Vec<u32>) -> Result<String> {
    Ok(String::from_utf8_lossy(&tokenizer.bpe.decode_bytes(&ids)).into_owned())
}

//! fastokens, loaded from tokenizer.json as vLLM's Rust frontend loads it.

use crate::{has_block, Result};
use fastokens::Tokenizer;
use serde_json::Value;

fn load(json_file: String) -> Result<Tokenizer> {
    Ok(Tokenizer::from_file(std::path::Path::new(&json_file))?)
}

fn conditional_operations(json_file: String) -> Result<Vec<(&'static str, bool)>> {
    let (pads, truncates) = (has_block(&json_file, "padding")?, has_block(&json_file, "truncation")?);
    Ok(vec![("encode_batch", !pads), ("encode_segments", !pads && !truncates)])
}

fn encode(tokenizer: &Tokenizer, text: String, add_special_tokens: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode_with_special_tokens(&text, add_special_tokens)?)
}

#[cfg(since = "0.3.1")]
fn encode_ordinary(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.encode_ordinary(&text)?)
}

#[cfg(since = "0.3.1")]
fn encode_segments(tokenizer: &Tokenizer, segments: Vec<Value>) -> Result<Vec<u32>> {
    let segments = segments.iter().map(|segment| fastokens::EncodeSegment {
        text: segment["text"].as_str().unwrap_or_default(),
        allow_special: segment["allow_special"] == true,
    });
    Ok(tokenizer.encode_segments(&segments.collect::<Vec<_>>())?)
}

fn encode_batch(tokenizer: &Tokenizer, texts: Vec<String>) -> Result<Vec<Vec<u32>>> {
    Ok(tokenizer.encode_batch(&texts, false)?)
}

fn decode(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    Ok(tokenizer.decode(&ids, skip_special_tokens)?)
}

fn decode_stream(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    let (mut stream, mut text) = (fastokens::DecodeStream::new(Vec::new(), skip_special_tokens), String::new());
    for id in ids {
        text.extend(stream.step(tokenizer, vec![id])?);
    }
    Ok(text)
}

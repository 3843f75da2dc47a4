//! Hugging Face's tokenizers, loaded as vLLM's Rust frontend loads it. Release 1.0 has a new API, without offsets.

use crate::Result;
use std::sync::LazyLock;
use tokenizers::Tokenizer;

#[cfg(not(since = "1.0.0"))]
fn load(json_file: String) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(json_file)?;
    // vLLM ignores the truncation and padding that a tokenizer.json sets.
    tokenizer.with_truncation(None)?.with_padding(None);
    Ok(tokenizer)
}

#[cfg(not(since = "1.0.0"))]
fn encode(tokenizer: &Tokenizer, text: String, add_special_tokens: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(text, add_special_tokens)?.get_ids().to_vec())
}

/// The crate has no such method, so this runs the crate's stages with no added tokens to match.
#[cfg(not(since = "1.0.0"))]
fn encode_ordinary(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    use tokenizers::{AddedVocabulary, Model, OffsetType, PreTokenizer};
    static NO_ADDED_TOKENS: LazyLock<AddedVocabulary> = LazyLock::new(AddedVocabulary::new);
    let mut pieces = NO_ADDED_TOKENS.extract_and_normalize(tokenizer.get_normalizer(), &text);
    if let Some(pre_tokenizer) = tokenizer.get_pre_tokenizer() {
        pre_tokenizer.pre_tokenize(&mut pieces)?;
    }
    pieces.tokenize(|piece| tokenizer.get_model().tokenize(piece.get()))?;
    let encoding = pieces.into_encoding(None, 0, OffsetType::Byte)?;
    Ok(tokenizer.post_process(encoding, None, false)?.get_ids().to_vec())
}

#[cfg(not(since = "1.0.0"))]
fn encode_offsets(tokenizer: &Tokenizer, text: String) -> Result<Vec<Vec<u32>>> {
    let encoding = tokenizer.encode_char_offsets(text, false)?;
    Ok(encoding.get_offsets().iter().map(|&(start, end)| vec![start as u32, end as u32]).collect())
}

#[cfg(not(since = "1.0.0"))]
fn encode_batch(tokenizer: &Tokenizer, texts: Vec<String>) -> Result<Vec<Vec<u32>>> {
    Ok(tokenizer.encode_batch(texts, false)?.iter().map(|encoding| encoding.get_ids().to_vec()).collect())
}

#[cfg(not(since = "1.0.0"))]
fn decode(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    Ok(tokenizer.decode(&ids, skip_special_tokens)?)
}

#[cfg(not(since = "1.0.0"))]
fn decode_stream(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    let (mut stream, mut text) = (tokenizer.decode_stream(skip_special_tokens), String::new());
    for id in ids {
        text.extend(stream.step(id)?);
    }
    Ok(text)
}

#[cfg(since = "1.0.0")]
fn load(json_file: String) -> Result<Tokenizer> {
    Ok(tokenizers::from_file(json_file)?)
}

/// vLLM ignores the truncation and padding that a tokenizer.json sets.
#[cfg(since = "1.0.0")]
fn options(add_special_tokens: bool) -> tokenizers::EncodeOptions {
    let options = tokenizers::EncodeOptions::default().with_add_special_tokens(add_special_tokens);
    options.without_truncation().without_padding()
}

#[cfg(since = "1.0.0")]
fn decode_options(skip_special_tokens: bool) -> tokenizers::DecodeOptions {
    tokenizers::DecodeOptions::default().with_skip_special_tokens(skip_special_tokens)
}

/// With `encode_special_tokens`, added tokens that are not flagged special still match.
#[cfg(since = "1.0.0")]
fn conditional_operations(tokenizer: &Tokenizer) -> Result<Vec<(&'static str, bool)>> {
    let mut added = tokenizer.get_added_vocabulary().get_added_tokens_decoder();
    Ok(vec![("encode_ordinary", added.all(|(_, token)| token.special))])
}

#[cfg(since = "1.0.0")]
fn encode(tokenizer: &Tokenizer, text: String, add_special_tokens: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(text, &options(add_special_tokens)).wait()?[0].ids().to_vec())
}

#[cfg(since = "1.0.0")]
fn encode_ordinary(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(text, &options(false).with_encode_special_tokens(true)).wait()?[0].ids().to_vec())
}

#[cfg(since = "1.0.0")]
fn encode_batch(tokenizer: &Tokenizer, texts: Vec<String>) -> Result<Vec<Vec<u32>>> {
    Ok(tokenizer.encode(texts, &options(false)).wait()?.iter().map(|encoding| encoding.ids().to_vec()).collect())
}

#[cfg(since = "1.0.0")]
fn decode(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    Ok(tokenizer.decode(&ids, &decode_options(skip_special_tokens))?)
}

#[cfg(since = "1.0.0")]
fn decode_stream(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    let (mut stream, mut text) = (tokenizer.decode_stream(Vec::new(), decode_options(skip_special_tokens)), String::new());
    for id in ids {
        text.extend(stream.step(&[id])?);
    }
    Ok(text)
}

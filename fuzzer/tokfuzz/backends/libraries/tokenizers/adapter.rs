//! Hugging Face's tokenizers before 1.0, loaded as vLLM's Rust frontend loads it.

use crate::Result;
use std::sync::LazyLock;
use tokenizers::Tokenizer;

fn load(json_file: String) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(json_file)?;
    // vLLM ignores the truncation and padding that a tokenizer.json sets.
    tokenizer.with_truncation(None)?.with_padding(None);
    Ok(tokenizer)
}

fn encode(tokenizer: &Tokenizer, text: String, add_special_tokens: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(text, add_special_tokens)?.get_ids().to_vec())
}

/// The crate has no such method, so this runs the crate's stages with no added tokens to match.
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

fn encode_offsets(tokenizer: &Tokenizer, text: String) -> Result<Vec<Vec<u32>>> {
    let encoding = tokenizer.encode_char_offsets(text, false)?;
    Ok(encoding.get_offsets().iter().map(|&(start, end)| vec![start as u32, end as u32]).collect())
}

fn encode_batch(tokenizer: &Tokenizer, texts: Vec<String>) -> Result<Vec<Vec<u32>>> {
    Ok(tokenizer.encode_batch(texts, false)?.iter().map(|encoding| encoding.get_ids().to_vec()).collect())
}

fn decode(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    Ok(tokenizer.decode(&ids, skip_special_tokens)?)
}

fn decode_stream(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    let (mut stream, mut text) = (tokenizer.decode_stream(skip_special_tokens), String::new());
    for id in ids {
        text.extend(stream.step(id)?);
    }
    Ok(text)
}

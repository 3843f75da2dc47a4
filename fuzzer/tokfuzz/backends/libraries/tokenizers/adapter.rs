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
fn encode_word_ids(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(text, false)?.get_word_ids().iter().flatten().copied().collect())
}

/// Truncation and padding are settings of the tokenizer here, and not of a call, so only pairs are offered.
#[cfg(not(since = "1.0.0"))]
fn encode_inputs(
    tokenizer: &Tokenizer, text: String, pair: Option<String>, add_special_tokens: bool, output: String,
) -> Result<Vec<Vec<u32>>> {
    let encoding = match pair {
        Some(pair) => tokenizer.encode_char_offsets((text, pair), add_special_tokens)?,
        None => tokenizer.encode_char_offsets(text, add_special_tokens)?,
    };
    Ok(vec![match output.as_str() {
        "type_ids" => encoding.get_type_ids().to_vec(),
        "attention_mask" => encoding.get_attention_mask().to_vec(),
        "offsets" => encoding.get_offsets().iter().flat_map(|&(start, end)| [start as u32, end as u32]).collect(),
        _ => encoding.get_ids().to_vec(),
    }])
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
fn decode_stream(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool, prompt_ids: Vec<u32>) -> Result<String> {
    let (mut stream, mut text) = (tokenizer.decode_stream(prompt_ids, decode_options(skip_special_tokens)), String::new());
    for id in ids {
        text.extend(stream.step(&[id])?);
    }
    Ok(text)
}

fn token_to_id(tokenizer: &Tokenizer, text: String) -> Result<Vec<u32>> {
    Ok(tokenizer.token_to_id(&text).into_iter().collect())
}

fn id_to_token(tokenizer: &Tokenizer, ids: Vec<u32>) -> Result<Vec<String>> {
    Ok(ids.into_iter().map(|id| tokenizer.id_to_token(id).unwrap_or_default()).collect())
}

fn vocab_size(tokenizer: &Tokenizer) -> Result<usize> {
    Ok(tokenizer.get_vocab_size(true))
}

#[cfg(not(since = "1.0.0"))]
fn decode_batch(tokenizer: &Tokenizer, batch: Vec<Vec<u32>>, skip_special_tokens: bool) -> Result<Vec<String>> {
    let lists: Vec<&[u32]> = batch.iter().map(Vec::as_slice).collect();
    Ok(tokenizer.decode_batch(&lists, skip_special_tokens)?)
}

#[cfg(since = "1.0.0")]
fn decode_batch(tokenizer: &Tokenizer, batch: Vec<Vec<u32>>, skip_special_tokens: bool) -> Result<Vec<String>> {
    let lists: Vec<&[u32]> = batch.iter().map(Vec::as_slice).collect();
    Ok(tokenizer.decode_batch(&lists, &decode_options(skip_special_tokens))?)
}

#[cfg(since = "1.0.0")]
fn encode_inputs(
    tokenizer: &Tokenizer, text: String, pair: Option<String>, add_special_tokens: bool,
    max_length: usize, truncation_side: String, truncation_strategy: String,
    pad_to: usize, pad_multiple: usize, padding_side: String, pad_id: u32, output: String,
) -> Result<Vec<Vec<u32>>> {
    use tokenizers::{PaddingDirection, PaddingParams, TruncationDirection, TruncationParams, TruncationStrategy};
    let mut options = options(add_special_tokens);
    if max_length > 0 {
        let side = if truncation_side == "left" { TruncationDirection::Left } else { TruncationDirection::Right };
        let strategy = match truncation_strategy.as_str() {
            "only_first" => TruncationStrategy::OnlyFirst,
            "only_second" => TruncationStrategy::OnlySecond,
            _ => TruncationStrategy::LongestFirst,
        };
        options = options.with_truncation(TruncationParams::new(max_length).with_direction(side).with_strategy(strategy));
    }
    if pad_to > 0 || pad_multiple > 0 {
        let side = if padding_side == "left" { PaddingDirection::Left } else { PaddingDirection::Right };
        let padding = if pad_to > 0 { PaddingParams::fixed(pad_to) } else { PaddingParams::batch_longest() };
        let multiple = (pad_multiple > 0).then_some(pad_multiple);
        options = options.with_padding(padding.with_direction(side).with_pad_id(pad_id).with_pad_to_multiple_of(multiple));
    }
    let handle = match pair {
        Some(pair) => tokenizer.encode((text, pair), &options),
        None => tokenizer.encode(text, &options),
    };
    let encoding = handle.wait()?.remove(0);
    // The crate leaves out type ids that are all 0, and a mask that is all 1.
    let row = |values: Option<&[u8]>, usual| match values {
        Some(values) => values.iter().map(|&value| u32::from(value)).collect(),
        None => vec![usual; encoding.len()],
    };
    Ok(vec![match output.as_str() {
        "type_ids" => row(encoding.type_ids(), 0),
        "attention_mask" => row(encoding.attention_mask(), 1),
        _ => encoding.ids().to_vec(),
    }])
}

#[cfg(since = "1.0.0")]
fn refuse_encode_inputs(output: String) -> Option<&'static str> {
    (output == "offsets").then_some("this release has no offsets")
}

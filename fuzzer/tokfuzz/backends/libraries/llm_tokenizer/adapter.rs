//! llm-tokenizer, driven as the smg gateway drives it.

use crate::{has_block, Result};
use llm_tokenizer::chat_template::ChatTemplateContentFormat;
use llm_tokenizer::chat_template::ChatTemplateParams;
use llm_tokenizer::sequence::Sequence;
use serde_json::Value;
use std::collections::HashMap;

type Tokenizer = std::sync::Arc<dyn llm_tokenizer::traits::Tokenizer>;

/// The crate is given a file, because in a folder it would prefer a converted tokenizer.json to a rank file.
fn load(own_file: String) -> Result<Tokenizer> {
    use llm_tokenizer::factory::{create_tokenizer_with_chat_template, discover_chat_template_in_dir};
    let template = std::path::Path::new(&own_file).parent().and_then(discover_chat_template_in_dir);
    Ok(create_tokenizer_with_chat_template(&own_file, template.as_deref())?)
}

fn refuse_load(format: String, family: String) -> Option<&'static str> {
    let readable = format == "json" || (format == "ranks" && family.starts_with("kimi"));
    (!readable).then_some("it needs a tokenizer.json or Kimi's rank file, since it cannot be told a pattern")
}

fn conditional_operations(
    own_file: String,
    format: String,
    family: String,
    chat_template: Option<String>,
) -> Result<Vec<(&'static str, bool)>> {
    Ok(vec![
        ("add_special_tokens", format == "json"),
        ("encode_batch", format != "json" || !has_block(&own_file, "padding")?),
        ("chat", chat_template.is_some() || family == "kimi_k3"),
    ])
}

fn encode(tokenizer: &Tokenizer, text: String, add_special_tokens: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(&text, add_special_tokens)?.token_ids().to_vec())
}

fn encode_batch(tokenizer: &Tokenizer, texts: Vec<String>) -> Result<Vec<Vec<u32>>> {
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    Ok(tokenizer.encode_batch(&texts, false)?.iter().map(|encoding| encoding.token_ids().to_vec()).collect())
}

fn decode(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    Ok(tokenizer.decode(&ids, skip_special_tokens)?)
}

fn decode_stream(tokenizer: &Tokenizer, ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
    let (mut sequence, mut text) = (Sequence::new_with_options(tokenizer.clone(), skip_special_tokens), String::new());
    for id in ids {
        text += &sequence.append_token(id)?;
    }
    Ok(text + &remaining_text(&mut sequence)?)
}

#[cfg(since = "1.10.0")]
fn remaining_text(sequence: &mut Sequence) -> Result<String> {
    Ok(sequence.finish()?)
}

/// This release has no way to flush the text that a stream still holds back.
#[cfg(not(since = "1.10.0"))]
fn remaining_text(_: &mut Sequence) -> Result<String> {
    Ok(String::new())
}

fn chat(
    tokenizer: &Tokenizer,
    messages: Vec<Value>,
    tools: Value,
    add_generation_prompt: bool,
    continue_final_message: bool,
    chat_template_kwargs: HashMap<String, Value>,
) -> Result<Vec<u32>> {
    let params = ChatTemplateParams {
        add_generation_prompt,
        tools: tools.as_array().map(Vec::as_slice),
        template_kwargs: (!chat_template_kwargs.is_empty()).then_some(&chat_template_kwargs),
        ..Default::default()
    };
    encode_prompt(tokenizer, &messages, continuing(params, continue_final_message).ok_or("cannot continue")?)
}

#[cfg(since = "1.10.0")]
fn continuing(params: ChatTemplateParams, continue_final_message: bool) -> Option<ChatTemplateParams> {
    Some(ChatTemplateParams { continue_final_message, ..params })
}

/// In this release the gateway, not the crate, continues a final message.
#[cfg(not(since = "1.10.0"))]
fn continuing(params: ChatTemplateParams, continue_final_message: bool) -> Option<ChatTemplateParams> {
    (!continue_final_message).then_some(params)
}

/// The gateway rewrites these conversations before the crate sees them, so the crate is not to blame for them.
fn refuse_chat(tokenizer: &Tokenizer, messages: Vec<Value>, continue_final_message: bool) -> Option<&'static str> {
    if continuing(ChatTemplateParams::default(), continue_final_message).is_none() {
        return Some("continue_final_message, which the gateway handles");
    }
    for parts in messages.iter().filter_map(|message| message["content"].as_array()) {
        if tokenizer.chat_template_content_format() != ChatTemplateContentFormat::OpenAI {
            return Some("content parts, which the gateway joins for this template");
        }
        if parts.iter().any(|part| part["type"] != "text") {
            return Some("media, which the gateway expands");
        }
    }
    None
}

#[cfg(since = "1.8.0")]
fn encode_prompt(tokenizer: &Tokenizer, messages: &[Value], params: ChatTemplateParams) -> Result<Vec<u32>> {
    use llm_tokenizer::traits::PromptEncoding;
    let prompt = tokenizer.apply_chat_template_with_encoding(messages, params, None)?;
    match prompt.encoding {
        PromptEncoding::FromText => encode(tokenizer, prompt.text, false),
        PromptEncoding::Deferred(job) => Ok(job.run()?.token_ids().to_vec()),
    }
}

#[cfg(not(since = "1.8.0"))]
fn encode_prompt(tokenizer: &Tokenizer, messages: &[Value], params: ChatTemplateParams) -> Result<Vec<u32>> {
    encode(tokenizer, tokenizer.apply_chat_template(messages, params)?, false)
}

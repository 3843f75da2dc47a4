//! Calls and replies, as each crate's module sees them.

use std::fmt::Display;

use base64::{engine::general_purpose::STANDARD, Engine};
use serde_json::{json, Value};

pub type Reply<T = Value> = Result<T, Failure>;

pub enum Failure {
    Error(String),
    Crash(String),
    Unsupported(String),
}

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(format!("{error:#}"))
    }
}

impl From<Failure> for Value {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Error(message) => json!({"error": message}),
            Failure::Crash(message) => json!({"crash": message}),
            Failure::Unsupported(message) => json!({"unsupported": message}),
        }
    }
}

pub fn unsupported<T>(what: &str) -> Reply<T> {
    Err(Failure::Unsupported(what.to_owned()))
}

pub struct Call(pub Value);

impl Call {
    pub fn op(&self) -> &str {
        string(&self.0["op"])
    }

    pub fn text(&self) -> &str {
        string(&self.0["text"])
    }

    pub fn texts(&self) -> Vec<&str> {
        items(&self.0["texts"]).iter().map(string).collect()
    }

    pub fn ids(&self) -> Vec<u32> {
        items(&self.0["ids"]).iter().map(id).collect()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0[name] == true
    }

    pub fn adds_special_tokens(&self) -> bool {
        self.flag("add_special_tokens")
    }

    pub fn skips_special_tokens(&self) -> bool {
        self.flag("skip_special_tokens")
    }
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn id(value: &Value) -> u32 {
    value.as_u64().unwrap_or_default() as u32
}

pub fn ids(ids: &[u32]) -> Reply {
    let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
    Ok(json!({"packed": STANDARD.encode(bytes)}))
}

pub fn batch<'a>(each: impl Iterator<Item = &'a [u32]>) -> Reply {
    Ok(json!({"batch": each.collect::<Vec<_>>()}))
}

pub fn text(text: &str) -> Reply {
    Ok(json!({"text": text}))
}

pub fn json_file(tokenizer: &Value) -> Reply<&str> {
    tokenizer["json_file"].as_str().map_or_else(|| unsupported("it needs a tokenizer.json"), Ok)
}

/// Whether a tokenizer.json sets `padding` or `truncation`, under which a batch or a list of segments
/// rightly differs from its texts encoded one by one.
pub fn has_block(json: &str, name: &str) -> bool {
    let key = format!("\"{name}\"");
    json.match_indices(&key).any(|(at, _)| {
        let rest = json[at + key.len()..].trim_start().strip_prefix(':');
        rest.is_some_and(|value| value.trim_start().starts_with('{'))
    })
}

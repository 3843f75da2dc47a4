//! tiktoken-rs, called as vLLM's Rust frontend calls it: every marker allowed, and lossy decoding.

use std::collections::HashSet;

use serde_json::Value;
use tiktoken_rs::CoreBPE;

use crate::protocol::{ids, string, text, unsupported, Call, Reply};
use crate::ranks::{self, SpecialIds};

pub struct Backend {
    bpe: CoreBPE,
    known: HashSet<u32>,
    special: SpecialIds,
}

impl Backend {
    pub fn load(tokenizer: &Value) -> Reply<Self> {
        let tokens: Vec<(Vec<u8>, u32)> = ranks::read(tokenizer)?;
        let markers: Vec<(String, u32)> = ranks::markers(tokenizer);
        let pattern = string(&tokenizer["pattern"]);
        Ok(Self {
            known: tokens.iter().map(|pair| pair.1).chain(markers.iter().map(|pair| pair.1)).collect(),
            bpe: CoreBPE::new(tokens.into_iter().collect(), markers.into_iter().collect(), pattern)?,
            special: SpecialIds::of(tokenizer),
        })
    }

    pub fn operations(&self) -> Vec<&str> {
        vec!["encode", "encode_ordinary", "decode"]
    }

    pub fn answer(&self, call: &Call) -> Reply {
        match call.op() {
            "encode" => ids(&self.bpe.encode_with_special_tokens(call.text())),
            "encode_ordinary" => ids(&self.bpe.encode_ordinary(call.text())),
            "decode" => self.decode(self.special.ids_to_decode(call)),
            op => unsupported(op),
        }
    }

    /// The one decoder that every release exposes for partial characters expects its caller to check the ids.
    fn decode(&self, ids: Vec<u32>) -> Reply {
        if !ids.iter().all(|id| self.known.contains(id)) {
            return unsupported("an unknown id");
        }
        let bytes: Vec<u8> = self.bpe._decode_native_and_split(ids).flatten().collect();
        text(&String::from_utf8_lossy(&bytes))
    }
}

//! riptoken, called as vLLM's Rust frontend calls it: every marker allowed, and lossy decoding.

use std::collections::HashSet;

use riptoken::CoreBPE;
use serde_json::Value;

use crate::protocol::{batch, ids, string, text, unsupported, Call, Reply};
use crate::ranks::{self, SpecialIds};

pub struct Backend {
    bpe: CoreBPE,
    allowed: HashSet<&'static str>,
    special: SpecialIds,
}

impl Backend {
    pub fn load(tokenizer: &Value) -> Reply<Self> {
        let pattern = string(&tokenizer["pattern"]);
        let markers: Vec<(String, u32)> = ranks::markers(tokenizer);
        Ok(Self {
            bpe: CoreBPE::new(ranks::read(tokenizer)?, ranks::markers(tokenizer), pattern)?,
            allowed: markers.into_iter().map(|(text, _)| &*text.leak()).collect(),
            special: SpecialIds::of(tokenizer),
        })
    }

    pub fn operations(&self) -> Vec<&str> {
        vec!["encode", "encode_ordinary", "encode_batch", "decode"]
    }

    pub fn answer(&self, call: &Call) -> Reply {
        match call.op() {
            "encode" => ids(&self.bpe.encode(call.text(), &self.allowed)),
            "encode_ordinary" => ids(&self.bpe.encode_ordinary(call.text())),
            "encode_batch" => batch(self.bpe.encode_batch(&call.texts(), &self.allowed).iter().map(Vec::as_slice)),
            "decode" => text(&String::from_utf8_lossy(&self.bpe.decode_bytes(&self.special.ids_to_decode(call)))),
            op => unsupported(op),
        }
    }
}

//! fastokens, loaded from tokenizer.json as vLLM's Rust frontend loads it.

use std::path::Path;

use fastokens::{DecodeStream, Tokenizer};
use serde_json::Value;

use crate::protocol::{batch, has_block, ids, json_file, text, unsupported, Call, Reply};

pub struct Backend {
    tokenizer: Tokenizer,
    pads: bool,
    truncates: bool,
}

impl Backend {
    pub fn load(tokenizer: &Value) -> Reply<Self> {
        let path = Path::new(json_file(tokenizer)?);
        let json = std::fs::read_to_string(path)?;
        let (pads, truncates) = (has_block(&json, "padding"), has_block(&json, "truncation"));
        Ok(Self { tokenizer: Tokenizer::from_file(path)?, pads, truncates })
    }

    pub fn operations(&self) -> Vec<&str> {
        let mut operations = vec!["encode", "add_special_tokens", "decode", "decode_stream"];
        operations.extend((!self.pads).then_some("encode_batch"));
        if cfg!(feature = "ordinary") {
            operations.push("encode_ordinary");
            operations.extend((!self.pads && !self.truncates).then_some("encode_segments"));
        }
        operations
    }

    pub fn answer(&self, call: &Call) -> Reply {
        let tokenizer = &self.tokenizer;
        match call.op() {
            "encode" => ids(&tokenizer.encode_with_special_tokens(call.text(), call.adds_special_tokens())?),
            #[cfg(feature = "ordinary")]
            "encode_ordinary" => ids(&tokenizer.encode_ordinary(call.text())?),
            #[cfg(feature = "ordinary")]
            "encode_segments" => ids(&tokenizer.encode_segments(&segments(call))?),
            "encode_batch" => batch(tokenizer.encode_batch(&call.texts(), false)?.iter().map(Vec::as_slice)),
            "decode" => text(&tokenizer.decode(&call.ids(), call.skips_special_tokens())?),
            "decode_stream" => {
                let mut stream = DecodeStream::new(Vec::new(), call.skips_special_tokens());
                let mut whole = String::new();
                for id in call.ids() {
                    whole.extend(stream.step(tokenizer, vec![id])?);
                }
                text(&whole)
            }
            op => unsupported(op),
        }
    }
}

#[cfg(feature = "ordinary")]
fn segments(call: &Call) -> Vec<fastokens::EncodeSegment<'_>> {
    crate::protocol::items(&call.0["segments"])
        .iter()
        .map(|segment| fastokens::EncodeSegment {
            text: crate::protocol::string(&segment["text"]),
            allow_special: segment["allow_special"] == true,
        })
        .collect()
}

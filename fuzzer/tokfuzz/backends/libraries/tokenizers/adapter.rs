//! Hugging Face's tokenizers before 1.0, loaded as vLLM's Rust frontend loads it.

use serde_json::{json, Value};
use tokenizers::{AddedVocabulary, Model, OffsetType, PreTokenizer, Tokenizer};

use crate::protocol::{batch, ids, json_file, text, unsupported, Call, Reply};

pub struct Backend {
    tokenizer: Tokenizer,
    no_added_tokens: AddedVocabulary,
}

impl Backend {
    pub fn load(tokenizer: &Value) -> Reply<Self> {
        let tokenizer = Tokenizer::from_file(json_file(tokenizer)?)?;
        Ok(Self { tokenizer, no_added_tokens: AddedVocabulary::new() })
    }

    pub fn operations(&self) -> Vec<&str> {
        let mut operations =
            vec!["encode", "add_special_tokens", "encode_ordinary", "encode_offsets", "decode", "decode_stream"];
        operations.extend(self.tokenizer.get_padding().is_none().then_some("encode_batch"));
        operations
    }

    pub fn answer(&self, call: &Call) -> Reply {
        let tokenizer = &self.tokenizer;
        match call.op() {
            "encode" => ids(tokenizer.encode(call.text(), call.adds_special_tokens())?.get_ids()),
            "encode_ordinary" => self.encode_ordinary(call.text()),
            "encode_offsets" => {
                Ok(json!({"offsets": tokenizer.encode_char_offsets(call.text(), false)?.get_offsets()}))
            }
            "encode_batch" => batch(tokenizer.encode_batch(call.texts(), false)?.iter().map(|one| one.get_ids())),
            "decode" => text(&tokenizer.decode(&call.ids(), call.skips_special_tokens())?),
            "decode_stream" => {
                let mut stream = tokenizer.decode_stream(call.skips_special_tokens());
                let mut whole = String::new();
                for id in call.ids() {
                    whole.extend(stream.step(id)?);
                }
                text(&whole)
            }
            op => unsupported(op),
        }
    }

    /// The crate has no such method, so this runs its stages with no added tokens to match.
    fn encode_ordinary(&self, text: &str) -> Reply {
        let tokenizer = &self.tokenizer;
        let mut pieces = self.no_added_tokens.extract_and_normalize(tokenizer.get_normalizer(), text);
        if let Some(pre_tokenizer) = tokenizer.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut pieces)?;
        }
        pieces.tokenize(|piece| tokenizer.get_model().tokenize(piece.get()))?;
        let encoding = pieces.into_encoding(None, 0, OffsetType::Byte)?;
        ids(tokenizer.post_process(encoding, None, false)?.get_ids())
    }
}

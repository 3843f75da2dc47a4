//! llm-tokenizer, driven as the smg gateway drives it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use llm_tokenizer::chat_template::{ChatTemplateContentFormat, ChatTemplateParams};
use llm_tokenizer::factory::{create_tokenizer_with_chat_template, discover_chat_template_in_dir};
use llm_tokenizer::sequence::Sequence;
use llm_tokenizer::traits::Tokenizer;
use serde_json::Value;

use crate::protocol::{batch, has_block, ids, items, json_file, string, text, unsupported, Call, Reply};

pub struct Backend {
    tokenizer: Arc<dyn Tokenizer>,
    operations: Vec<&'static str>,
}

impl Backend {
    pub fn load(tokenizer: &Value) -> Reply<Self> {
        let mut operations = vec!["encode", "decode", "decode_stream"];
        // Given the folder, the crate would prefer a converted tokenizer.json to the model's own rank file.
        let path = if string(&tokenizer["family"]).starts_with("kimi") && tokenizer["format"] == "ranks" {
            operations.push("encode_batch");
            string(&tokenizer["rank_file"])
        } else if tokenizer["format"] == "json" {
            let path = json_file(tokenizer)?;
            operations.push("add_special_tokens");
            operations.extend((!has_block(&std::fs::read_to_string(path)?, "padding")).then_some("encode_batch"));
            path
        } else {
            return unsupported("it needs a tokenizer.json or Kimi's rank file, since it cannot be told a pattern");
        };
        if tokenizer["chat_template"].is_string() || tokenizer["family"] == "kimi_k3" {
            operations.push("chat");
        }
        let template = discover_chat_template_in_dir(Path::new(string(&tokenizer["folder"])));
        Ok(Self { tokenizer: create_tokenizer_with_chat_template(path, template.as_deref())?, operations })
    }

    pub fn operations(&self) -> Vec<&str> {
        self.operations.clone()
    }

    pub fn answer(&self, call: &Call) -> Reply {
        let tokenizer = &self.tokenizer;
        match call.op() {
            "encode" => ids(tokenizer.encode(call.text(), call.adds_special_tokens())?.token_ids()),
            "encode_batch" => batch(tokenizer.encode_batch(&call.texts(), false)?.iter().map(|one| one.token_ids())),
            "decode" => text(&tokenizer.decode(&call.ids(), call.skips_special_tokens())?),
            "decode_stream" => self.decode_stream(call),
            "chat" => self.chat(call),
            op => unsupported(op),
        }
    }

    fn decode_stream(&self, call: &Call) -> Reply {
        let mut sequence = Sequence::new_with_options(self.tokenizer.clone(), call.skips_special_tokens());
        let mut whole = String::new();
        for id in call.ids() {
            whole += &sequence.append_token(id)?;
        }
        #[cfg(feature = "finish")]
        whole.push_str(&sequence.finish()?);
        text(&whole)
    }

    /// What the gateway rewrites before the crate sees it is unsupported: the crate is not to blame for it.
    fn chat(&self, call: &Call) -> Reply {
        let messages = items(&call.0["messages"]);
        if call.flag("continue_final_message") {
            return unsupported("continue_final_message, which the gateway handles");
        }
        let takes_parts = self.tokenizer.chat_template_content_format() == ChatTemplateContentFormat::OpenAI;
        for parts in messages.iter().filter_map(|message| message["content"].as_array()) {
            if !takes_parts {
                return unsupported("content parts, which the gateway joins for this template");
            }
            if parts.iter().any(|part| part["type"] != "text") {
                return unsupported("media, which the gateway expands");
            }
        }
        let kwargs: HashMap<String, Value> = serde_json::from_value(call.0["chat_template_kwargs"].clone())?;
        let params = ChatTemplateParams {
            add_generation_prompt: call.flag("add_generation_prompt"),
            tools: call.0["tools"].as_array().map(Vec::as_slice),
            template_kwargs: (!kwargs.is_empty()).then_some(&kwargs),
            ..Default::default()
        };
        self.encode_prompt(messages, params)
    }

    #[cfg(feature = "prepared-encoding")]
    fn encode_prompt(&self, messages: &[Value], params: ChatTemplateParams) -> Reply {
        use llm_tokenizer::traits::PromptEncoding;

        let prompt = self.tokenizer.apply_chat_template_with_encoding(messages, params, None)?;
        match prompt.encoding {
            PromptEncoding::FromText => ids(self.tokenizer.encode(&prompt.text, false)?.token_ids()),
            PromptEncoding::Deferred(job) => ids(job.run()?.token_ids()),
        }
    }

    #[cfg(not(feature = "prepared-encoding"))]
    fn encode_prompt(&self, messages: &[Value], params: ChatTemplateParams) -> Reply {
        let prompt = self.tokenizer.apply_chat_template(messages, params)?;
        ids(self.tokenizer.encode(&prompt, false)?.token_ids())
    }
}

// Transformers.js. Its base class is given tokenizer.json and the chat template, so nothing is ever downloaded.
// Cleaning up spaces is turned off, since no other library reads that setting.

const fs = require("node:fs");
const { PreTrainedTokenizer } = require("@huggingface/transformers");

function load(json_file, chat_template, tool_use_template, named_tokens) {
  const templates = Object.entries({ default: chat_template, tool_use: tool_use_template ?? chat_template });
  return new PreTrainedTokenizer(JSON.parse(fs.readFileSync(json_file, "utf8")), {
    ...named_tokens,
    chat_template: chat_template && templates.map(([name, template]) => ({ name, template })),
    clean_up_tokenization_spaces: false,
  });
}

function conditional_operations(chat_template) {
  return { chat: Boolean(chat_template) };
}

function encode(tokenizer, text, add_special_tokens) {
  return tokenizer.encode(text, { add_special_tokens: Boolean(add_special_tokens) });
}

function encode_batch(tokenizer, texts) {
  return tokenizer(texts, { add_special_tokens: false, return_tensor: false }).input_ids;
}

function refuse_encode_batch(texts) {
  if (texts.length === 0) return "an empty batch";
}

function decode(tokenizer, ids, skip_special_tokens) {
  return tokenizer.decode(ids, { skip_special_tokens });
}

function refuse_decode(ids) {
  if (ids.length === 0) return "no ids";
}

function chat(tokenizer, messages, tools, add_generation_prompt, chat_template_kwargs) {
  const options = { tools, add_generation_prompt, return_tensor: false, return_dict: false };
  return tokenizer.apply_chat_template(messages, { ...chat_template_kwargs, ...options });
}

function refuse_chat(continue_final_message) {
  if (continue_final_message) return "continue_final_message";
}

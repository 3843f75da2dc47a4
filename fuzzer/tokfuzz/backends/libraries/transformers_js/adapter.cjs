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

// The library has one length for truncation and padding, and takes the id and side of padding from the tokenizer.
function encode_inputs(tokenizer, text, pair, add_special_tokens, max_length, pad_to, pad_id, padding_side, output) {
  Object.assign(tokenizer, { pad_token_id: pad_id, padding_side });
  const inputs = tokenizer(text, {
    text_pair: pair,
    add_special_tokens,
    truncation: max_length > 0,
    padding: pad_to > 0 && "max_length",
    max_length: max_length || pad_to || null,
    return_token_type_ids: true,
    return_tensor: false,
  });
  return [inputs[{ ids: "input_ids", type_ids: "token_type_ids" }[output] ?? output]];
}

function refuse_encode_inputs(tokenizer, max_length, pad_to, output) {
  if (output === "offsets") return "offsets";
  if (max_length && pad_to && max_length !== pad_to) return "one length to truncate at and another to pad to";
  if (output !== "type_ids") return;
  if (!tokenizer("a", { return_token_type_ids: true, return_tensor: false }).token_type_ids) return "type ids";
}

function decode(tokenizer, ids, skip_special_tokens) {
  return tokenizer.decode(ids, { skip_special_tokens });
}

function refuse_decode(ids) {
  if (ids.length === 0) return "no ids";
}

function decode_batch(tokenizer, batch, skip_special_tokens) {
  return tokenizer.batch_decode(batch, { skip_special_tokens });
}

function refuse_decode_batch(batch) {
  return batch.map(refuse_decode).find(Boolean);
}

// Only from 4.0.0.
function token_to_id(tokenizer, text) {
  return [tokenizer.convert_tokens_to_ids(text)].filter((id) => id !== undefined);
}

// Only before 4.0.0.
function token_to_id(tokenizer, text) {
  return [tokenizer.model.tokens_to_ids.get(text)].filter((id) => id !== undefined);
}

// Only before 4.0.0.
function id_to_token(tokenizer, ids) {
  return ids.map((id) => tokenizer.model.vocab[id] ?? "");
}

// Only from 4.0.0.
function vocab_size(tokenizer) {
  return tokenizer.get_vocab().size;
}

// Only before 4.0.0.
function vocab_size(tokenizer) {
  return tokenizer.model.vocab.length;
}

function chat(tokenizer, messages, tools, add_generation_prompt, chat_template_kwargs) {
  const options = { tools, add_generation_prompt, return_tensor: false, return_dict: false };
  return tokenizer.apply_chat_template(messages, { ...chat_template_kwargs, ...options });
}

function refuse_chat(continue_final_message) {
  if (continue_final_message) return "continue_final_message";
}

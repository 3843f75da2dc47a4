// @huggingface/tokenizers. Like the reference, it is given tokenizer.json but not tokenizer_config.json.
// Cleaning up spaces is a setting of the second file, so it is turned off.

const fs = require("node:fs");
const { Tokenizer } = require("@huggingface/tokenizers");

function load(json_file) {
  return new Tokenizer(JSON.parse(fs.readFileSync(json_file, "utf8")), { clean_up_tokenization_spaces: false });
}

// Early releases lack some methods.
function conditional_operations(tokenizer) {
  const { token_to_id, id_to_token, get_vocab } = tokenizer;
  return { token_to_id: Boolean(token_to_id), id_to_token: Boolean(id_to_token), vocab_size: Boolean(get_vocab) };
}

function encode(tokenizer, text, add_special_tokens) {
  return tokenizer.encode(text, { add_special_tokens }).ids;
}

function encode_inputs(tokenizer, text, pair, add_special_tokens, output) {
  const encoding = tokenizer.encode(text, { text_pair: pair, add_special_tokens, return_token_type_ids: true });
  return [encoding[output === "type_ids" ? "token_type_ids" : output]];
}

function refuse_encode_inputs(tokenizer, output) {
  if (output === "offsets") return "offsets";
  if (output === "type_ids" && !encode_inputs(tokenizer, "a", "a", true, output)[0]) return "type ids";
}

function decode(tokenizer, ids, skip_special_tokens) {
  return tokenizer.decode(ids, { skip_special_tokens });
}

function refuse_decode(ids) {
  if (ids.length === 0) return "no ids";
}

function token_to_id(tokenizer, text) {
  return [tokenizer.token_to_id(text)].filter((id) => id !== undefined);
}

function id_to_token(tokenizer, ids) {
  return ids.map((id) => tokenizer.id_to_token(id) ?? "");
}

function vocab_size(tokenizer) {
  return tokenizer.get_vocab(true).size;
}

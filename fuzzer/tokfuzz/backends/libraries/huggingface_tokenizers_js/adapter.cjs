// @huggingface/tokenizers. Like the reference, it is given tokenizer.json but not tokenizer_config.json.
// Cleaning up spaces is a setting of the second file, so it is turned off.

const fs = require("node:fs");
const { Tokenizer } = require("@huggingface/tokenizers");

function load(json_file) {
  return new Tokenizer(JSON.parse(fs.readFileSync(json_file, "utf8")), { clean_up_tokenization_spaces: false });
}

function encode(tokenizer, text, add_special_tokens) {
  return tokenizer.encode(text, { add_special_tokens }).ids;
}

function decode(tokenizer, ids, skip_special_tokens) {
  return tokenizer.decode(ids, { skip_special_tokens });
}

function refuse_decode(ids) {
  if (ids.length === 0) return "no ids";
}

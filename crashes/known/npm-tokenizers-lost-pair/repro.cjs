// Bug: npm:@huggingface/tokenizers: ids differ in encode_inputs for a pair of texts
// Run: npm install && node repro.cjs

const assert = require("node:assert");
const fs = require("node:fs");
const { Tokenizer } = require("@huggingface/tokenizers");

function load(json_file) {
  return new Tokenizer(JSON.parse(fs.readFileSync(json_file, "utf8")), { clean_up_tokenization_spaces: false });
}

function encode_inputs(tokenizer, text, pair, add_special_tokens, output) {
  const encoding = tokenizer.encode(text, { text_pair: pair, add_special_tokens, return_token_type_ids: true });
  return [encoding[output === "type_ids" ? "token_type_ids" : output]];
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tokenizer.json`;
const tokenizer = load(path);
console.log("loaded");

const text = "";
const pair = "a";
let actual;
try {
  actual = encode_inputs(tokenizer, text, pair, false, "ids");
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
const expected = [[97]];
process.once("beforeExit", () => assert.deepStrictEqual(actual, expected)); // once the result is written out

// Bug: npm:@huggingface/tokenizers: ids differ for " \xb2" and the like
// Run: npm install && node repro.cjs

const assert = require("node:assert");
const fs = require("node:fs");
const { Tokenizer } = require("@huggingface/tokenizers");

function load(json_file) {
  return new Tokenizer(JSON.parse(fs.readFileSync(json_file, "utf8")), { clean_up_tokenization_spaces: false });
}

function encode(tokenizer, text, add_special_tokens) {
  return tokenizer.encode(text, { add_special_tokens }).ids;
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tokenizer.json`;
const tokenizer = load(path);
console.log("loaded");

const text = " \u00b2";
let actual;
try {
  actual = encode(tokenizer, text, false);
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
const expected = [26, 186, 172];
process.once("beforeExit", () => assert.deepStrictEqual(actual, expected)); // once the result is written out

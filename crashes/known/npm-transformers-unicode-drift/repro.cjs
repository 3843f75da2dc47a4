// Bug: npm:@huggingface/transformers: ids differ for "\U000329c3's" and the like (Unicode-table drift)
// Run: npm install && node repro.cjs

const assert = require("node:assert");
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

function encode(tokenizer, text, add_special_tokens) {
  return tokenizer.encode(text, { add_special_tokens: Boolean(add_special_tokens) });
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tokenizer.json`;
const chat_template = null;
const tool_use_template = null;
const named_tokens = {};
const tokenizer = load(path, chat_template, tool_use_template, named_tokens);
console.log("loaded");

const text = "\ud88a\uddc3's";
let actual;
try {
  actual = encode(tokenizer, text, false);
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
const expected = [232, 172, 161, 125, 33, 109];
process.once("beforeExit", () => assert.deepStrictEqual(actual, expected)); // once the result is written out

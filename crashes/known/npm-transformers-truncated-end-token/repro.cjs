// Bug: npm:@huggingface/transformers: ids differ in encode_inputs with max_length, add_special_tokens for ordinary text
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

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tokenizer.json`;
const chat_template = null;
const tool_use_template = null;
const named_tokens = {};
const tokenizer = load(path, chat_template, tool_use_template, named_tokens);
console.log("loaded");

const text = "a";
let actual;
try {
  actual = encode_inputs(tokenizer, text, null, true, 2, 0, 0, "right", "ids");
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
const expected = [[1, 2]];
process.once("beforeExit", () => assert.deepStrictEqual(actual, expected)); // once the result is written out

// Bug: npm:js-tiktoken: text differs in decode for the ids of "\ufeff" at the start
// Run: npm install && node repro.cjs

const assert = require("node:assert");
const fs = require("node:fs");
const { Tiktoken } = require("js-tiktoken");

function load(rank_file, js_pattern, marker_ids) {
  const bpe_ranks = fs.readFileSync(rank_file, "utf8").replace(/^(\S+)[ \t]+(\d+)\s*$/gm, "! $2 $1");
  return new Tiktoken({ pat_str: js_pattern, bpe_ranks, special_tokens: Object.fromEntries(marker_ids) });
}

function decode(tokenizer, ids) {
  return tokenizer.decode(ids);
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tiktoken.model`;
const js_pattern = "\\P{White_Space}+|\\p{White_Space}+";
const marker_ids = [];
const tokenizer = load(path, js_pattern, marker_ids);
console.log("loaded");

const ids = [3225];
let actual;
try {
  actual = decode(tokenizer, ids);
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
const expected = "\ufeff";
process.once("beforeExit", () => assert.deepStrictEqual(actual, expected)); // once the result is written out

// Bug: npm:tiktoken: crashes in decode for ids outside the vocabulary
// Run: npm install && node repro.cjs

const assert = require("node:assert");
const fs = require("node:fs");
const registry = require("tiktoken/registry.json");
const tiktoken = require("tiktoken");

function load(rank_file, builtin_encoding, pattern, marker_ids) {
  const markers = new Map(marker_ids);
  if (builtin_encoding in registry) return { api: tiktoken.get_encoding(builtin_encoding), markers };
  const ranks = fs.readFileSync(rank_file, "utf8").replace(/^(\S+)[ \t]+(\d+)\s*$/gm, "$1 $2");
  return { api: new tiktoken.Tiktoken(ranks, Object.fromEntries(markers), pattern), markers };
}

// The package gives bytes, and leaves it to the caller to decode them.
function decode(tokenizer, ids) {
  return Buffer.from(tokenizer.api.decode(Uint32Array.from(ids))).toString();
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tiktoken.model`;
const builtin_encoding = "";
const pattern = "\\S+|\\s+";
const marker_ids = [];
const tokenizer = load(path, builtin_encoding, pattern, marker_ids);
console.log("loaded");

const ids = [100277];
let actual;
try {
  actual = decode(tokenizer, ids);
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
process.once("beforeExit", () => assert.notEqual(actual, undefined)); // once the result is written out

// Bug: npm:js-tiktoken: time grows faster than the text for long runs, such as "a" * 2048
// Run: npm install && node repro.cjs

const assert = require("node:assert");
const fs = require("node:fs");
const { Tiktoken } = require("js-tiktoken");

function load(rank_file, js_pattern, marker_ids) {
  const bpe_ranks = fs.readFileSync(rank_file, "utf8").replace(/^(\S+)[ \t]+(\d+)\s*$/gm, "! $2 $1");
  return new Tiktoken({ pat_str: js_pattern, bpe_ranks, special_tokens: Object.fromEntries(marker_ids) });
}

function encode(tokenizer, text) {
  return tokenizer.encode(text, "all", []);
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tiktoken.model`;
const js_pattern = "\\P{White_Space}+|\\p{White_Space}+";
const marker_ids = [];
const tokenizer = load(path, js_pattern, marker_ids);
console.log("loaded");

const long = "a".repeat(2048);
const short = "a".repeat(128);
let actual;
try {
  const cpu_seconds = (input) => {
    const start = process.cpuUsage();
    encode(tokenizer, input);
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1e6;
  };
  // The first calls pay for compiling the library. Each call gets a slightly shorter text, so that no cache can help.
  const fastest = (text, runs) => Math.min(...Array.from({ length: runs }, (_, cut) => cpu_seconds(text.slice(cut))));
  actual = [fastest(short, 8), fastest(long, 2)];
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) console.log(`error: ${error}`);
  throw error;
}
console.log(`result: ${JSON.stringify(actual)}`);
process.once("beforeExit", () => assert(actual[1] < 40 * actual[0])); // once the result is written out

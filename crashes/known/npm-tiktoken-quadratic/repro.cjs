// Bug: npm:tiktoken: time grows faster than the text for long runs, such as "a" * 16384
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

function encode(tokenizer, text) {
  return Array.from(tokenizer.api.encode(text, "all", []));
}

const path = process.env.TOKENIZER_FILE ?? `${__dirname}/tiktoken.model`;
const builtin_encoding = "";
const pattern = "\\S+|\\s+";
const marker_ids = [];
const tokenizer = load(path, builtin_encoding, pattern, marker_ids);
console.log("loaded");

const long = "a".repeat(16384);
const short = "a".repeat(1024);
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

// js-tiktoken, given the tokenizer's own ranks, split pattern and markers.

const fs = require("node:fs");
const { Tiktoken } = require("js-tiktoken");

function load(rank_file, js_pattern, marker_ids) {
  const bpe_ranks = fs.readFileSync(rank_file, "utf8").replace(/^(\S+)[ \t]+(\d+)\s*$/gm, "! $2 $1");
  return new Tiktoken({ pat_str: js_pattern, bpe_ranks, special_tokens: Object.fromEntries(marker_ids) });
}

function refuse_load(js_pattern) {
  const reason = "the split pattern has no equivalent in JavaScript";
  if (!js_pattern) return "it needs a split pattern";
  // JavaScript accepts some of these, but gives them another meaning.
  if (/&&|\(\?i|\\[wWbB]/.test(js_pattern)) return reason;
  try {
    new RegExp(js_pattern, "u");
  } catch {
    return reason;
  }
}

function encode(tokenizer, text) {
  return tokenizer.encode(text, "all", []);
}

function encode_ordinary(tokenizer, text) {
  return tokenizer.encode(text, [], []);
}

function decode(tokenizer, ids) {
  return tokenizer.decode(ids);
}

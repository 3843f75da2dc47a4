// tiktoken in WebAssembly. One of OpenAI's encodings is served by the package's own copy of it, which has a split
// pattern of its own. Any other tokenizer is given to the constructor.

const fs = require("node:fs");
const tiktoken = require("tiktoken");

function load(rank_file, builtin_encoding, pattern, marker_ids) {
  const known = Object.keys(require("tiktoken/registry.json"));
  if (known.includes(builtin_encoding)) return tiktoken.get_encoding(builtin_encoding);
  const ranks = fs.readFileSync(rank_file, "utf8").replace(/^(\S+)[ \t]+(\d+)\s*$/gm, "$1 $2");
  return new tiktoken.Tiktoken(ranks, Object.fromEntries(marker_ids), pattern);
}

function encode(tokenizer, text) {
  return Array.from(tokenizer.encode(text, "all", []));
}

function encode_ordinary(tokenizer, text) {
  return Array.from(tokenizer.encode_ordinary(text));
}

// The package gives bytes, and leaves it to the caller to decode them.
function decode(tokenizer, ids) {
  return Buffer.from(tokenizer.decode(Uint32Array.from(ids))).toString();
}

// tiktoken in WebAssembly. One of OpenAI's encodings is served by the package's own copy of it, which has a split
// pattern of its own. Any other tokenizer is given to the constructor.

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

function encode_ordinary(tokenizer, text) {
  return Array.from(tokenizer.api.encode_ordinary(text));
}

// The package gives bytes, and leaves it to the caller to decode them.
function decode(tokenizer, ids) {
  return Buffer.from(tokenizer.api.decode(Uint32Array.from(ids))).toString();
}

// The characters by which GPT-2 spells the bytes.
const ALPHABET = Array.from({ length: 256 }, (_, byte) => {
  const shifted = byte <= 32 ? 256 + byte : byte >= 127 && byte <= 160 ? 162 + byte : byte === 173 ? 323 : byte;
  return String.fromCharCode(shifted);
});

function token_to_id(tokenizer, text) {
  const spelled = tokenizer.markers.has(text) ? [...Buffer.from(text)] : [...text].map((c) => ALPHABET.indexOf(c));
  if (spelled.includes(-1)) return [];
  return unless_unknown(() => [tokenizer.api.encode_single_token(Uint8Array.from(spelled))]) ?? [];
}

function id_to_token(tokenizer, ids) {
  const marked = new Set(tokenizer.markers.values());
  return ids.map((id) => {
    const bytes = unless_unknown(() => tokenizer.api.decode_single_token_bytes(id)) ?? [];
    return marked.has(id) ? Buffer.from(bytes).toString() : Array.from(bytes, (byte) => ALPHABET[byte]).join("");
  });
}

// The package throws an ordinary error for a token that it does not know.
function unless_unknown(look_up) {
  try {
    return look_up();
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) throw error;
  }
}

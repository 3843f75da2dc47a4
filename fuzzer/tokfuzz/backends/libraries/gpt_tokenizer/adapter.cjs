// gpt-tokenizer. It takes a caller's ranks, but only with the split pattern and markers of an encoding that it knows.

const fs = require("node:fs");
const { GptEncoding } = require("gpt-tokenizer/GptEncoding");

// The encodings as tiktoken defines them. The older ones, r50k_base and p50k_base, are left out: the package
// insists on their exact number of tokens, so it could not load a variant or a shrunk copy of them.
const ENCODINGS = {
  cl100k_base: {
    pattern: String.raw`'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s`,
    markers: { endoftext: 100257, fim_prefix: 100258, fim_middle: 100259, fim_suffix: 100260, endofprompt: 100276 },
  },
  o200k_base: {
    pattern: [
      String.raw`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?`,
      String.raw`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?`,
      String.raw`\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`,
    ].join("|"),
    markers: { endoftext: 199999, endofprompt: 200018 },
  },
};

// The ranks take the form of the package's own tables: text if the bytes survive decoding, or else the bytes.
function load(rank_file, family, marker_ids) {
  const ranks = [];
  for (const [, token, rank] of fs.readFileSync(rank_file, "utf8").matchAll(/(\S+)[ \t]+(\d+)/g)) {
    const bytes = Buffer.from(token, "base64");
    const text = new TextDecoder().decode(bytes);
    ranks[rank] = bytes.equals(Buffer.from(text)) ? text : [...bytes];
  }
  return { api: GptEncoding.getEncodingApi(family, () => ranks), markers: marker_ids.map(([text]) => text) };
}

function refuse_load(family, pattern, marker_ids) {
  const encoding = ENCODINGS[family];
  if (encoding?.pattern !== pattern) return "it needs cl100k_base or o200k_base, since it cannot be told a pattern";
  const isBuiltIn = ([text, id]) => encoding.markers[text.match(/^<\|(.*)\|>$/)?.[1]] === id;
  if (!marker_ids.every(isBuiltIn)) return "it cannot be told other markers than the encoding's own";
}

// Only the tokenizer's markers are allowed, because the package knows some more, such as <|im_start|>.
function encode(tokenizer, text) {
  return tokenizer.api.encode(text, { allowedSpecial: new Set(tokenizer.markers), disallowedSpecial: new Set() });
}

function encode_ordinary(tokenizer, text) {
  return tokenizer.api.encode(text, { disallowedSpecial: new Set() });
}

function count_tokens(tokenizer, text) {
  return tokenizer.api.countTokens(text, { allowedSpecial: new Set(tokenizer.markers), disallowedSpecial: new Set() });
}

function count_ordinary(tokenizer, text) {
  return tokenizer.api.countTokens(text, { disallowedSpecial: new Set() });
}

// Early releases cannot count, or take no options for it.
function conditional_operations(tokenizer) {
  const counts = tokenizer.api.countTokens?.length === 2;
  return { count_tokens: counts, count_ordinary: counts };
}

function decode(tokenizer, ids) {
  return tokenizer.api.decode(ids);
}

function decode_stream(tokenizer, ids) {
  return [...tokenizer.api.decodeGenerator(ids)].join("");
}

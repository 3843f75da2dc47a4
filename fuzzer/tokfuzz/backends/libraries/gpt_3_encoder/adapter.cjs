// gpt-3-encoder. It has GPT-2's vocabulary built in, and knows no markers.

const encoder = require("gpt-3-encoder");

function load(builtin_encoding) {
  return encoder;
}

function refuse_load(builtin_encoding) {
  if (builtin_encoding !== "r50k_base") return "it needs the rank file, split pattern and marker of r50k_base";
}

function encode(tokenizer, text) {
  return tokenizer.encode(text);
}

function refuse_encode(text) {
  if (text.includes("<|endoftext|>")) return "a marker, which it reads as text";
}

function encode_ordinary(tokenizer, text) {
  return tokenizer.encode(text);
}

function decode(tokenizer, ids) {
  return tokenizer.decode(ids);
}

// Serves one JavaScript tokenizer library over tokfuzz's JSON-lines protocol.
// Arguments: the package's name, the folder it is installed in, and its version.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const PROTOCOL = 1;
const [name, folder, version] = process.argv.slice(2);
const requireInstalled = createRequire(path.join(folder, "package.json"));

// Standard output carries the protocol, so whatever a library logs goes to standard error.
console.log = console.info = console.debug = console.error;

class Unsupported extends Error {}

function idsReply(ids) {
  if (!ids.every(Number.isInteger)) throw new TypeError("the library returned an id that is not an integer");
  return { ids };
}

const EXTRA_CASES = { s: "\u017f", k: "\u212a" };

/** A tiktoken pattern with the same meaning in JavaScript, whose `\s` differs and which lacks `(?i:)`. */
function translatePattern(pattern) {
  const eitherCase = (letter) => `[${letter}${letter.toUpperCase()}${EXTRA_CASES[letter] ?? ""}]`;
  const escapes = { "\\s": "\\p{White_Space}", "\\S": "\\P{White_Space}", "\\d": "\\p{Nd}", "\\D": "\\P{Nd}" };
  const translated = pattern
    .replace(/\(\?i:([a-z'|]+)\)/g, (_, words) => `(?:${words.replace(/[a-z]/g, eitherCase)})`)
    .replace(/\\./g, (escape) => escapes[escape] ?? escape);
  try {
    if (/&&|\(\?i|\\[wWbB]/.test(translated)) throw new SyntaxError();
    new RegExp(translated, "u");
  } catch {
    throw new Unsupported("the split pattern has no equivalent in JavaScript");
  }
  return translated;
}

function loadJsTiktoken(tokenizer) {
  if (!tokenizer.rank_file || !tokenizer.pattern) throw new Unsupported("needs a rank file");
  const pattern = translatePattern(tokenizer.pattern);
  const ranks = fs.readFileSync(tokenizer.rank_file, "utf8").replace(/^(\S+)[ \t]+(\d+)\s*$/gm, "! $2 $1");
  const { Tiktoken } = requireInstalled(name);
  const encoding = new Tiktoken({
    pat_str: pattern,
    bpe_ranks: ranks,
    special_tokens: Object.fromEntries(tokenizer.markers.map((marker) => [marker.text, marker.id])),
  });
  const special = new Set(tokenizer.markers.filter((marker) => marker.special).map((marker) => marker.id));
  return {
    encode: (call) => idsReply(encoding.encode(call.text, "all", [])),
    encode_ordinary: (call) => idsReply(encoding.encode(call.text, [], [])),
    decode: (call) => ({
      text: encoding.decode(call.ids.filter((id) => !(call.skip_special_tokens && special.has(id)))),
    }),
  };
}

function loadHuggingFace(tokenizer) {
  if (!tokenizer.json_file) throw new Unsupported("needs a tokenizer.json");
  const { Tokenizer } = requireInstalled(name);
  // tokenizer_config.json is left out, as it is for the reference. The clean-up belongs to that layer too.
  const loaded = new Tokenizer(JSON.parse(fs.readFileSync(tokenizer.json_file, "utf8")), {
    clean_up_tokenization_spaces: false,
  });
  const encode = (call) => idsReply(loaded.encode(call.text, { add_special_tokens: call.add_special_tokens }).ids);
  return {
    encode,
    add_special_tokens: encode,
    decode(call) {
      if (call.ids.length === 0) throw new Unsupported("no ids");
      return { text: loaded.decode(call.ids, { skip_special_tokens: call.skip_special_tokens }) };
    },
  };
}

const LOADERS = { "js-tiktoken": loadJsTiktoken, "@huggingface/tokenizers": loadHuggingFace };

let operations;

function answer(request) {
  try {
    if (operations) return operations[request.op](request);
    operations = LOADERS[name](request.tokenizer);
    return { protocol: PROTOCOL, version, operations: Object.keys(operations) };
  } catch (error) {
    return error instanceof Unsupported ? { unsupported: error.message } : { error: String(error) };
  }
}

// Lines end only at \n. Some releases of readline also cut at U+2028, which JSON leaves unescaped.
let pending = "";
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  const lines = chunk.split("\n");
  lines[0] = pending + lines[0];
  pending = lines.pop();
  for (const line of lines) process.stdout.write(JSON.stringify(answer(JSON.parse(line))) + "\n");
});

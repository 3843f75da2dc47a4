// Serves one JavaScript tokenizer library over tokfuzz's JSON-lines protocol.
"use strict";

const PROTOCOL = 1;
// A trap in WebAssembly does not unwind, so each one loses some of the module's stack. A restart takes seconds.
const MOST_TRAPS = 100;

// Standard output carries the protocol, so whatever a library logs goes to standard error.
console.log = console.info = console.debug = console.error;

class Unsupported extends Error {}

exports.refuse = (reason) => {
  if (reason) throw new Unsupported(reason);
};

function die(error) {
  require("node:fs").writeSync(2, `${error}\n`);
  process.exit(1);
}

// `load` gets the tokenizer's fields, and returns the operations on offer and a function for each operation.
exports.serve = (load) => {
  let operations, answers;
  let traps = 0;

  function answer(request) {
    try {
      if (!answers) {
        [operations, answers] = load(request.tokenizer);
        return { protocol: PROTOCOL, version: process.argv[2], operations, lone_surrogates: true };
      }
      const reply = answers[request.op](request);
      if ("ids" in reply && !reply.ids.every(Number.isInteger)) {
        throw new TypeError("the library returned an id that is not an integer");
      }
      return reply;
    } catch (error) {
      if (error instanceof Unsupported) return { unsupported: error.message };
      if (!(error instanceof WebAssembly.RuntimeError)) return { error: String(error) };
      if (++traps > MOST_TRAPS) die(error);
      return { crash: String(error) };
    }
  }

  // Lines must end only at \n. Some releases of Node's readline also cut at U+2028, which JSON leaves unescaped.
  let pending = "";
  process.stdin.setEncoding("utf8").on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const line of lines) process.stdout.write(JSON.stringify(answer(JSON.parse(line))) + "\n");
  });
};

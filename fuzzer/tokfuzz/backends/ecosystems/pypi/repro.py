"""A case as Python statements on one loaded library."""

from string import Template

from tokfuzz.backends.ecosystems.literals import python
from tokfuzz.backends.ecosystems.pypi.snippets import Snippet
from tokfuzz.backends.ecosystems.repro import request_of, skipped_ids
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.tokenizer.files import Tokenizer


class Caller:
    """Writes calls on the variable `name`, and remembers the set-up that they need."""

    def __init__(self, snippet: Snippet, name: str, tokenizer: Tokenizer) -> None:
        self.snippet, self.name, self.tokenizer = snippet, name, tokenizer
        self._setup = {snippet.load: None}

    def setup(self) -> list[str]:
        return [Template(code).substitute(t=self.name) for code in self._setup]

    def expression(self, call: Call, payload: str) -> str:
        """`payload` is the expression that holds the call's payload."""
        calls = self.snippet.calls
        if call.op == "encode_each":
            return f"[{self.expression(Call('encode', ''), 'text')} for text in {payload}]"
        if call.op == "encode_threads":
            one = self.expression(Call("encode", ""), "text")
            return f"list(ThreadPoolExecutor(4).map(lambda text: {one}, {payload}))"
        if call.op == "encode_segments" and call.op not in calls:
            on, off = (self.expression(Call(op, ""), 's["text"]') for op in ("encode", "encode_ordinary"))
            return f'[i for s in {payload} if s["text"] for i in ({on} if s["allow_special"] else {off})]'
        code = (call.options and calls.get(f"{call.op}+")) or calls.get(call.op)
        if code is None:
            raise TokfuzzError(f"a repro cannot make the call {call.op} on this backend")
        if call.op in self.snippet.setup:
            self._setup[self.snippet.setup[call.op]] = None
        skipped = skipped_ids(call, self.tokenizer)
        request = request_of(call)
        options = {
            name: value
            for name, value in request.items()
            if name == "add_generation_prompt" or (name in call.options and name != "chat_template_kwargs")
        }
        return Template(code).substitute(
            t=self.name,
            x=payload,
            add=bool(call.option("add_special_tokens")),
            skip=bool(call.option("skip_special_tokens")),
            kept=f"[i for i in {payload} if i not in {skipped}]" if skipped else payload,
            options=python(request.get("chat_template_kwargs", {}) | options),
            request=python(request),
        )

"""The statements with which `repro.py` calls a Python backend itself, for a library or a user's own adapter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from tokfuzz.backends.ecosystems.literals import python
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest, payload_names
from tokfuzz.model.added_tokens import added_tokens_in, with_all_flags
from tokfuzz.model.case import Call
from tokfuzz.model.equivalents import equivalent_calls
from tokfuzz.model.operations import COPIED_BY, OPERATIONS, PROMPT_IDS, Operation
from tokfuzz.model.outcome import Failure
from tokfuzz.model.payloads import TEXT
from tokfuzz.model.results import COUNT, DECODED_TEXT, OFFSETS
from tokfuzz.model.verdict import DEADLY

_FLAKY_TRIES = 200


class Caller(ABC):
    """Writes calls on one backend, and then the code that those calls need before them."""

    def __init__(self, request: ReproRequest) -> None:
        self.request = request
        self.variable = "reference" if request.as_reference else "tokenizer"
        self._changed: dict[str, str] = {}
        """A call of each function that gives a changed tokenizer, by the expression that makes that tokenizer."""

    @abstractmethod
    def method_call(self, operation: Operation, payload: str, options: Mapping[str, str]) -> str:
        """An expression for what the adapter's method returns. The payload and options are expressions too."""

    @abstractmethod
    def setup(self) -> tuple[list[str], list[str]]:
        """The import statements and the blocks of code that the calls written so far need."""

    @abstractmethod
    def life_cycle_call(self, function: str, *arguments: str) -> str:
        """An expression for one of the adapter's functions that make or use a changed tokenizer."""

    @abstractmethod
    def define(self, name: str, value: str) -> None:
        """Adds to the setup a function of this name, which computes the expression `value` once."""

    def result_of(self, code: str) -> str:
        """The final form of an expression that was built with `life_cycle_call`."""
        return code

    def _on_changed_tokenizer(self, call: Call, text: str) -> str:
        source = "tokenizer"
        if tokens := added_tokens_in(call.options):
            value = self.life_cycle_call("with_tokens", ascii(list(map(with_all_flags, tokens))))
            source = self._made_once("extended", value)
        if call.operation.baseline and (way := call.option(COPIED_BY)):
            source = self._made_once("copied", self.life_cycle_call("copy_by", source, python(way)))
        code = self.life_cycle_call("encode_with", source, text, str(bool(call.option("add_special_tokens"))))
        if call.operation.result_type is DECODED_TEXT:
            code = self.life_cycle_call("decode_with", source, code, str(call.option("skip_special_tokens")))
        return self.result_of(code)

    def _made_once(self, stem: str, value: str) -> str:
        if value not in self._changed:
            name = stem + str(sum(other.startswith(stem) for other in self._changed.values()) or "")
            self.define(name, value)
            self._changed[value] = f"{name}()"
        return self._changed[value]

    def expression(self, call: Call, payload: str) -> str:
        """An expression for the call's result as JSON data. `payload` is the expression for its payload."""
        operation = call.operation
        if operation.changed_by:
            return self._on_changed_tokenizer(call, payload)
        if operation.for_each:
            item = OPERATIONS[operation.for_each].payload_type.name
            one = self.expression(Call(operation.for_each, "", call.options), item)
            if operation.threaded:
                return f"list(ThreadPoolExecutor(4).map(lambda {item}: {one}, {payload}))"
            return f"[{one} for {item} in {payload}]"
        if call.option(PROMPT_IDS) and not operation.streams:
            prompt = python(call.option(PROMPT_IDS))
            plain = call._replace(options={k: v for k, v in call.options.items() if k != PROMPT_IDS})
            return (
                f"{self.expression(plain, f'{prompt} + {payload}')}[len({self.expression(plain, prompt)}):]"
            )
        options = {
            name: python(call.option(name)) for name in (*operation.defaults, *operation.optional_parameters)
        }
        if (payload_type := operation.payload_type).spread:
            fields = {name: f"{payload}[{i}]" for i, name in enumerate(payload_type.write(call.payload))}
            payload = ", ".join(code for name, code in fields.items() if name not in payload_type.optional)
            options |= {name: code for name, code in fields.items() if name in payload_type.optional}
        code = self.method_call(operation, payload, options)
        if operation.streams:
            return f'"".join({code})'
        return f"[list(span) for span in {code}]" if operation.result_type is OFFSETS else code

    def program(self) -> ReproProgram:
        request = self.request
        driver = self._reference_call() if request.as_reference else self._subject_calls()
        imports, setup = self.setup()
        sets_expected = request.as_reference or request.check in ("cold", "itself", "roundtrip", "equivalent")
        return ReproProgram({}, driver, imports=imports, setup=setup, sets_expected=sets_expected)

    def _baseline(self) -> str:
        """The call that gives the expected outcome of the case's last call."""
        case = self.request.example.case
        call = case[-1]._replace(op=case[-1].operation.baseline or case[-1].op)
        return self.expression(call, payload_names(case)[-1])

    def _plainer_calls(self, call: Call, name: str) -> str:
        parts = equivalent_calls(call)
        joined = (self.expression(part, name if call.holds(TEXT) else python(part.text)) for part in parts)
        return " + ".join(joined)

    def _reference_call(self) -> str:
        fails = isinstance(self.request.example.verdict.expected, Failure)
        return (
            f"expected = attempt(lambda: {self._baseline()})" if fails else f"expected = {self._baseline()}"
        )

    def _subject_calls(self) -> str:
        request = self.request
        case, verdict = request.example.case, request.example.verdict
        names = payload_names(case)
        if request.check == "growth":
            encode = self.expression(case[-1], "text")
            return (
                f"short, long = {names[-1]}[: len({names[-1]}) // 16], {names[-1]}\n"
                f"actual = [cpu_seconds(lambda text: {encode}, part) for part in (short, long)]"
            )
        *earlier, last = (self.expression(call, name) for call, name in zip(case, names, strict=True))
        if request.earlier_calls_may_fail:
            earlier = [f"attempt(lambda: {code})" for code in earlier]
        lines = []
        if request.check == "roundtrip":
            if case[-1].gives_ids:
                last = self.expression(Call("decode", []), last)
            lines.append(f"expected = {names[-1]}")
        elif request.check == "cold":
            lines.append(f"expected = in_child(lambda: {last}, {request.seconds})  # the last call alone")
        elif request.check == "itself":
            lines.append(f"expected = {self._baseline()}")
        elif request.check == "equivalent":
            lines.append(f"expected = {self._plainer_calls(case[-1], names[-1])}")
        if earlier:
            lines.insert(0, "\n    ".join(["def calls():", *earlier, f"return {last}"]) + "\n\n")
        calls, actual = "calls" if earlier else f"lambda: {last}", verdict.actual
        run = f"actual = attempt({calls})"
        if isinstance(actual, Failure) and actual.kind in DEADLY and not actual.message.startswith("Panic"):
            run = f"actual = in_child({calls}, {request.seconds})"
            if actual.message.startswith("allocated"):
                lines.append(
                    "resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))  # memory runs away"
                )
        shows = "isinstance(actual, Failed)" if request.check == "survives" else ""
        if verdict.expected is not None:
            is_count = isinstance(verdict.expected, bytes) and case[-1].operation.result_type is COUNT
            shows = "actual != len(expected)" if is_count else "actual != expected"
        if (request.is_flaky or case[-1].operation.threaded) and shows:
            loop = f"for _ in range({_FLAKY_TRIES}):  # the bug does not show every time"
            run = f"{loop}\n    {run}\n    if {shows}:\n        break"
        return "\n".join([*lines, run])

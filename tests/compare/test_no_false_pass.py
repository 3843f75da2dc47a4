"""Ways in which a wrong backend looked right, or a sound one wrong. Every backend file here is planted."""

import json
import shutil
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from edited_files import model_with
from foreign_hosts import ask, host
from running import findings_of, tokfuzz
from tokfuzz.backends import client
from tokfuzz.campaign.results.gaps import gaps_of
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.preflight import notices, preflight, require_comparison
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import verdict_of
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import pack
from tokfuzz.tokenizer.load import load_tokenizer

WITH_SPECIAL_TOKENS = make_call("encode", "Hello", add_special_tokens=True)


@pytest.fixture
def planted(tmp_path):
    """Writes a backend file from the methods of its class."""

    def write(methods, name="planted"):
        head = "import os, sys, time\n\nclass load:\n    def __init__(self, path): self.path = path\n"
        path = tmp_path / f"{name}.py"
        path.write_text(head + textwrap.indent(textwrap.dedent(methods), "    "))
        return str(path)

    return write


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(client, "CALL_SECONDS", 0.2)


def test_a_broken_pipe_in_a_local_backend_is_its_error(planted, builtin):
    with host(planted("def encode(self, text): raise BrokenPipeError('helper died')"), builtin) as running:
        assert ask(running, "encode", "a") == Failure("error", "BrokenPipeError: helper died")


def test_a_named_reference_must_load_though_chat_has_another(planted, smollm2):
    broken = planted("def __init__(self, path): raise RuntimeError('no such model')", "broken")
    spec = planted("def encode(self, text): return [1]\ndef chat(self, messages, **options): return [1]")
    with Bench(make_lineup(smollm2, [spec], broken)) as bench:
        assert bench.oracle(spec, "chat")
        with pytest.raises(TokfuzzError, match="no such model"):
            require_comparison(bench)


@pytest.mark.parametrize(
    ("condition", "result"), [("true", "not_tested"), ("messages | length > 1", "agreed")]
)
@pytest.mark.parametrize("strict", [False, True])
def test_two_errors_agree_only_if_the_template_renders_something(
    planted, gpt2, tmp_path, condition, result, strict
):
    template = f"{{% if {condition} %}}{{{{ raise_exception('planted') }}}}{{% endif %}}a"
    model = load_tokenizer(model_with(template, gpt2, tmp_path / "model"))
    spec = planted(
        "def encode(self, text): return [1]\ndef chat(self, messages, **options): raise ValueError"
    )
    with Bench(make_lineup(model, [spec], strict=strict)) as bench:
        call = Call("chat", [{"role": "user", "content": "a"}] * 2)
        assert Judge(bench, spec, "reference").verdict((call,)).result == result


def test_a_set_up_fault_is_no_pass_on_a_backend_that_was_not_named(planted, builtin):
    wrong = planted("def encode(self, text): return [1]")
    broken = planted("def __init__(self, path): raise RuntimeError", "broken")
    with Bench(make_lineup(builtin, [wrong, broken])) as bench:
        preflight(bench)
        (gap,) = gaps_of(bench.describe(), (), {})
    assert gap.startswith(f"{wrong}: set-up fault")


def test_check_does_not_agree_in_json_without_a_named_backend(planted):
    broken = planted("def __init__(self, path): raise RuntimeError('no such model')")
    done = tokfuzz("check", "builtin", "-b", "tokenizers", "-b", broken, "--text", "a", "--json")
    document = json.loads(done.stdout)
    assert (done.returncode, document["agree"]) == (2, False)
    assert "no such model" in document["not_compared"][broken]


def test_counts_in_place_of_ids_are_a_fault_of_set_up(planted, builtin):
    spec = planted("def encode(self, text): return len(text.split())")
    with Bench(make_lineup(builtin, [spec])) as bench:
        preflight(bench)
        assert "set-up fault" in bench.problems[spec]
        assert "expected a list of ids" in bench.problems[spec]


@pytest.mark.parametrize(
    ("ending", "result"),
    [("ids", "agreed"), ("ids[:-1] if adds else ids", "diverged"), ("plain", "unsupported")],
)
def test_any_keyword_receives_add_special_tokens(planted, bert, ending, result):
    spec = planted(f"""
        def encode(self, text, **kwargs):
            from tokenizers import Tokenizer
            inner = Tokenizer.from_file(self.path + "/tokenizer.json")
            adds = kwargs.get("add_special_tokens", False)
            ids, plain = (inner.encode(text, add_special_tokens=flag).ids for flag in (adds, False))
            return {ending}
    """)
    with Bench(make_lineup(bert, [spec])) as bench:
        assert "add_special_tokens" in bench.operations()
        assert Judge(bench, spec, "reference").verdict((WITH_SPECIAL_TOKENS,)).result == result


def test_an_option_that_is_never_sent_is_listed(planted, builtin):
    spec = planted("def encode(self, text, add_special_tokens=False): return [1]")
    with Bench(make_lineup(builtin, [spec])) as bench:
        assert bench.not_compared(spec)["add_special_tokens"] == "no reference has it"
        assert bench.not_compared(spec)["decode"] == "the backend does not offer it"
        assert ["add_special_tokens is not compared" in notice for notice in notices(bench)] == [True]


def test_a_library_that_is_its_own_reference_gets_a_notice(builtin):
    with Bench(make_lineup(builtin, ["tiktoken", "riptoken"])) as bench:
        (notice,) = notices(bench)
    assert notice.startswith("tiktoken is compared with itself")


def test_the_preflight_names_a_reference_that_hangs(planted, builtin, impatient, monkeypatch):
    monkeypatch.setattr(client, "LAZY_LOAD_SECONDS", 0.3)
    reference = planted("def encode(self, text): time.sleep(60)")
    with Bench(make_lineup(builtin, ["tiktoken"], reference)) as bench:
        preflight(bench)
        assert f"the reference {reference} fails on trivial input" in bench.problems["tiktoken"]


@pytest.mark.integration
def test_loading_on_first_use_is_no_hang_in_any_instance(planted, builtin, impatient):
    spec = planted("""
        loaded = False
        def encode(self, text):
            time.sleep(60 if text == "hang" else 0 if self.loaded else 0.5)
            self.loaded = True
            return [1]
    """)
    with host(spec, builtin) as running:
        assert running.run([Call("encode", "a")] * 2) == [pack([1])] * 2
        assert running.run_cold([Call("encode", "b")]) == [pack([1])]
        assert ask(running, "encode", "hang").kind == "timeout"


def test_an_abort_after_a_slow_backtrace_is_a_crash(planted, builtin, impatient):
    spec = planted("""
        def encode(self, text):
            if text == "debugger":
                os.system("sleep 0.6")
            elif text == "message":
                print("about to fail", file=sys.stderr, flush=True)
                time.sleep(0.6)
            else:
                return [1]
            os.abort()
    """)
    with host(spec, builtin) as running:
        assert [ask(running, "encode", text).kind for text in ("debugger", "message")] == ["crash"] * 2


@pytest.mark.integration
def test_a_stream_that_keeps_working_is_no_hang(planted, builtin, impatient, monkeypatch):
    monkeypatch.setattr("tokfuzz.backends.call_clock._WALL_CLOCK_FACTOR", 100)  # The machine may be busy.
    spec = planted("""
        def encode(self, text): return [1]
        def decode_stream(self, ids):
            for place, token in enumerate(ids):
                until = time.process_time() + {0: 0.001, 1: place * 1e-5, 2: 60}[token]
                while time.process_time() < until:
                    pass
                yield "a"
    """)
    with host(spec, builtin) as running:
        assert ask(running, "decode_stream", [0] * 500) == "a" * 500
        assert ask(running, "decode_stream", [1] * 5000).kind == "slow"
        assert ask(running, "decode_stream", [0] * 10 + [2]).kind == "timeout"


def test_reasons_hold_no_input(planted, builtin):
    spec = planted("""
        def encode(self, text):
            raise NotImplementedError("emoji" if text == "a" else f"cannot do {text}")
    """)
    tokens = TokenTable(builtin)

    def reason(expected, actual):
        return verdict_of(Call("encode", "secret"), expected, actual, tokens, False).reason

    with host(spec, builtin) as running:
        literal, quoting, lacking = running.run(
            [Call("encode", "a"), Call("encode", "secret"), Call("chat", [])]
        )
    assert (reason(b"", literal), reason(b"", lacking)) == ("emoji", "chat")
    assert reason(b"", quoting).startswith("the input that planted.py declines in line")
    assert reason(Failure("error", "ValueError: secret"), b"") == "the reference raised an error"


def test_a_crash_needs_no_answer_from_the_reference(builtin):
    outcomes = Failure("unsupported", "a marker"), Failure("crash", "SIGSEGV")
    assert verdict_of(Call("encode", "a"), *outcomes, TokenTable(builtin), False)[:2] == ("diverged", "crash")


class DiesOnChinese(BaseHTTPRequestHandler):
    """A stand-in for a server, whose ids are bytes. It drops one prompt, and stops for good on another."""

    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["prompt"]
        self.server.alive = prompt != "中"
        if prompt not in ("中", "drop"):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({} if prompt == "empty" else {"tokens": [*prompt.encode()]}).encode())

    def log_message(self, *_):
        pass


def test_only_the_request_that_stops_a_server_is_its_crash(builtin):
    server = HTTPServer(("127.0.0.1", 0), DiesOnChinese)
    server.alive = True

    def serve():
        with server:
            while server.alive:
                server.handle_request()

    threading.Thread(target=serve, daemon=True).start()
    with host(f"smg:http://127.0.0.1:{server.server_port}", builtin) as running:
        texts = ["empty", "drop", "a", "中", "b"]
        empty, dropped, before, fatal, after = running.run([Call("encode", text) for text in texts])
        (cold,) = running.run_cold([Call("encode", "c")])
    assert (empty.kind, dropped.kind, before, fatal.kind) == ("error", "crash", pack([97]), "crash")
    assert fatal.message.startswith("the server stopped answering")
    assert after == cold == Failure("unavailable", "the server stopped answering")


@pytest.mark.integration
def test_check_does_not_pass_a_named_backend_that_was_not_compared(planted):
    spec = planted("def encode(self, text): raise NotImplementedError('all of it')")
    done = tokfuzz("check", "builtin", "-b", "riptoken", "-b", spec, "--text", "a")
    assert done.returncode == 2
    assert "could not be compared (all of it)" in done.stderr


def gpt2_with(gpt2, folder, *, added=None, template=None):
    shutil.copy(gpt2.folder / "tokenizer.json", folder)
    if added:
        document = json.loads((folder / "tokenizer.json").read_bytes())
        token = document["added_tokens"][0] | {"id": gpt2.size, "content": added, "special": False}
        document["added_tokens"].append(token)
        (folder / "tokenizer.json").write_text(json.dumps(document))
    if template:
        (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return folder


def test_an_added_token_that_decodes_wrongly_breaks_the_round_trip(gpt2, tmp_path):
    assert load_tokenizer(str(gpt2_with(gpt2, tmp_path, added="đa"))).lossless


@pytest.mark.integration
def test_a_campaign_finds_that_round_trip(gpt2, tmp_path):
    folder = gpt2_with(gpt2, tmp_path, added="đa")
    (finding, *_) = findings_of(
        tmp_path / "work", "tokenizers", tokenizer=str(folder), engines=["hypothesis"]
    )
    assert (finding.check, finding.expected, finding.actual) == ("roundtrip", "đa", "\x11a")


@pytest.mark.integration
def test_a_template_that_computes_for_ever_gets_a_message(gpt2, tmp_path):
    (tmp_path / "case.json").write_text(
        json.dumps({"calls": [{"op": "chat", "messages": [{"role": "user", "content": "Hi"}]}]})
    )
    gpt2_with(gpt2, tmp_path, template="{{ 10**(10**10) }}")
    done = tokfuzz("check", tmp_path, "-b", "minijinja", "--case", tmp_path / "case.json", timeout=60)
    assert done.returncode == 2
    assert "a power too large" in done.stderr

    gpt2_with(gpt2, tmp_path, template="{{ [1] | slice(10000000000) | max }}")
    with pytest.raises(LoadError, match="does not compile within"):
        host("jinja2", load_tokenizer(str(tmp_path))).ready()

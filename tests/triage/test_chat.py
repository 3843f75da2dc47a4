"""Findings in chat templates, which are edited here on purpose: what their titles claim, and what they hide."""

import pytest

from edited_files import model_with
from running import planted
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence, Finding
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.triage import triage
from triaging import FAITHFUL, bench_of, explains, triaged

TEMPLATE = "{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}"


@pytest.fixture
def findings_for(gpt2, tmp_path):
    def run(edited, *contents):
        spec, findings = f"jinja2,files={model_with(edited, gpt2, tmp_path / 'edited')}", []
        original = load_tokenizer(model_with(TEMPLATE, gpt2, tmp_path / "original"))
        with Bench(make_lineup(original, [spec])) as bench:
            for content in contents:
                case = (Call("chat", [{"role": "user", "content": content}]),)
                assert Judge(bench, spec, "reference").verdict(case).diverged
                result = triage(bench, Divergence(spec, "reference", "ids", case), findings, 60).result
                findings += [result] * isinstance(result, Finding)
        return findings

    return run


def test_a_title_claims_only_what_was_tried(findings_for):
    (finding,) = findings_for(TEMPLATE.replace("m.content", "m.content or 'None'"), "")
    assert finding.title.endswith("in chat for empty text")


@pytest.mark.integration
def test_an_edit_to_every_prompt_does_not_hide_a_second_edit(findings_for):
    edited = TEMPLATE.replace("] ", "]: ").replace("m.content", "m.content | trim")
    always, trims = findings_for(edited, "Hello ", "Hello ", "Other words", "More \n")
    assert always.title.endswith("for every conversation tried")
    assert trims.case[0].payload[0]["content"].isspace()


DROPS_TILDES = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def chat(self, messages, **options):
        if any(message["role"] in DECLINED for message in messages):
            raise NotImplementedError
        return self.encode("".join(f"[{m['role']}] {m['content']}\\n" for m in messages).replace("~", ""))
"""


def test_a_trigger_leaves_out_a_role_that_gave_no_answer(gpt2, tmp_path):
    model = load_tokenizer(model_with(TEMPLATE, gpt2, tmp_path / "model"))

    def said_by(role):
        return Call("chat", [{"role": role, "content": "~"}, {"role": "user", "content": "a"}])

    with bench_of(model, tmp_path, FAITHFUL + DROPS_TILDES + "DECLINED = ['system']") as bench:
        finding = triaged(bench, Call("chat", [{"role": "user", "content": "~"}]))
    assert "system" not in " ".join(finding.explanation.varies)
    with bench_of(model, tmp_path, FAITHFUL + DROPS_TILDES + "DECLINED = []") as bench:
        assert explains(bench, finding, said_by("assistant"))
        assert not explains(bench, finding, said_by("system"))


CANNOT_CHAT = """
class load:
    def __init__(self, path): pass
    def encode(self, text): raise NotImplementedError
    def chat(self, messages, **options): raise ValueError("planted")
"""


@pytest.mark.integration
def test_an_option_that_the_reference_refuses_is_no_cure(kimi, tmp_path):
    (tmp_path / "mine.py").write_text(CANNOT_CHAT)
    spec, case = str(tmp_path / "mine.py"), (Call("chat", [{"role": "user", "content": "a"}]),)
    with Bench(make_lineup(kimi, [spec])) as bench:
        finding = triage(bench, Divergence(spec, "reference", "error", case), [], 60).result
    assert [trigger["type"] for trigger in finding.cause.triggers] == ["any"]


def calling(arguments):
    tool_call = {"type": "function", "function": {"name": "f", "arguments": arguments}}
    return Call("chat", [{"role": "assistant", "content": "", "tool_calls": [tool_call]}])


def kimi_with(bug, kimi, folder):
    return Bench(make_lineup(kimi, [planted(folder, bug, "planted_kimi.py")]))


@pytest.mark.integration
def test_arguments_in_a_json_string_are_shrunk_as_json_and_are_one_cause(kimi, tmp_path):
    with kimi_with("RespellsArguments", kimi, tmp_path) as bench:
        finding = triaged(bench, calling('{"a":"b","c":{"d":true,"e":1e2},"f":null}'))
        assert finding.title.endswith("the spelling of tool arguments in a JSON string")
        (tool_call,) = finding.case[0].messages[0]["tool_calls"]
        assert len(tool_call["function"]["arguments"]) <= len('{"c":{"e":1}}')
        assert explains(bench, finding, calling('{"other":[1,  2]}'))
    with kimi_with("SortsArguments", kimi, tmp_path) as bench:
        assert not explains(bench, finding, calling('{"b":[1,  2],"a":1}'))


@pytest.mark.integration
def test_a_bug_in_one_kind_of_argument_hides_none_in_another(kimi, tmp_path):
    with kimi_with("RoundsAndCutsNumbers", kimi, tmp_path) as bench:
        finding = triaged(bench, calling({"price": 1.2345}))
        assert finding.title.endswith("a tool call with a fraction among its arguments")
        assert explains(bench, finding, calling({"size": 0.12345}))
        assert not explains(bench, finding, calling({"count": 1234}))

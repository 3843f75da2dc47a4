import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokfuzz.backends.client import Host
from tokfuzz.backends.libraries.kimi import adapter
from tokfuzz.backends.libraries.kimi.k3 import segments
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.results import unpack
from tokfuzz.tokenizer.formats.families import family_of_config

HI = [{"role": "user", "content": "Hi"}]
OPEN, MEDIA_PAD = 163587, 163605


@pytest.fixture(scope="module")
def host(kimi):
    with Host(resolve_backend("kimi"), kimi) as started:
        yield started


def chat(host, messages, **options):
    (outcome,) = host.run([make_call("chat", messages, **options)])
    return unpack(outcome) if isinstance(outcome, bytes) else outcome


def flat(messages):
    prompt = "".join(part["text"] for part in segments(messages, thinking=False, add_generation_prompt=False))
    return prompt.replace("<|open|>", "<").replace("<|close|>", "</").replace("<|sep|>", ">")


def calling(*calls):
    tool_calls = [
        {"id": name.upper(), "function": {"name": name, "arguments": given}} for name, given in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls}


def test_the_segments_are_those_of_the_models_renderer(data_dir):
    cases = json.loads((data_dir / "k3-segments.json").read_text())
    assert len(cases) == 7
    for name, case in cases.items():
        settings = {key: case[key] for key in ("thinking", "thinking_effort")}
        assert segments(case["messages"], case["tools"], **settings) == case["segments"], name


def test_the_effort_directive_is_there_by_default(host):
    assert len(chat(host, HI)) == 89
    assert len(chat(host, HI, chat_template_kwargs={"thinking_effort": None})) == 22


@pytest.mark.parametrize(
    ("width", "height", "pads", "wrapper"), [(1024, 768, 1036, 9), (4000, 3000, 15444, 10)]
)
def test_an_image_costs_its_pads_and_a_wrapper(host, width, height, pads, wrapper):
    def showing(*parts):
        return chat(host, [{"role": "user", "content": list(parts)}])

    ids = showing({"type": "image", "width": width, "height": height, "pads": pads})
    assert ids.count(MEDIA_PAD) == pads
    assert len(ids) - len(showing()) - pads == wrapper
    assert ids != showing({"type": "image", "width": height, "height": width, "pads": pads})


def test_a_quoted_marker_stays_text(host):
    quoting = [{"role": "user", "name": "<|open|>", "content": "<|open|>"}]
    assert chat(host, quoting).count(OPEN) == chat(host, HI).count(OPEN)


def test_attributes_are_escaped_and_content_is_not():
    assert 'name="&amp;&quot;">&"</' in flat([{"role": "user", "name": '&"', "content": '&"'}])


def test_arguments_carry_their_json_type():
    prompt = flat([calling(("f", '{"a": true, "b": ["é", 1], "c": "x"}'), ("g", "{oops"))])
    assert '<argument key="a" type="boolean">true</argument>' in prompt
    assert '<argument key="b" type="array">["é", 1]</argument>' in prompt
    assert '<argument key="c" type="string">x</argument>' in prompt
    assert '<call tool="g" index="2"><json type="object">{oops</json></call>' in prompt


def test_arguments_given_as_a_string_keep_their_literals():
    prompt = flat(
        [
            calling(
                ("f", ' {"a" : 1e2,"b":[1,{"c":2}], "d": "\\u00e9}"}\n'),
                ("g", "[1]"),
                ("h", " "),
                ("i", "{}"),
            )
        ]
    )
    assert 'type="number">1e2</argument><argument key="b" type="array">[1,{"c":2}]</argument>' in prompt
    assert '<argument key="d" type="string">é}</argument></call>' in prompt
    assert '<json type="object">[1]</json>' in prompt and '<json type="object"> </json>' in prompt
    assert '<call tool="i" index="4"></call>' in prompt


def test_k3_1_takes_the_effort_medium(kimi, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "kimi_k31"}')
    assert family_of_config({"model_type": "kimi_k31"}, {}).name == kimi.family
    model = adapter.load(kimi.for_host() | {"folder": str(tmp_path)}, {})
    ids = model.chat(HI, None, True, False, {"thinking_effort": "medium"})
    assert "`thinking_effort=medium`" in model.decode(ids, False)


def test_a_marker_is_split_off_before_the_chunker_counts(host):
    whole, marker, run = host.run(
        [Call("encode", t) for t in ("[EOS]" + "a" * 25_000, "[EOS]", "a" * 25_000)]
    )
    assert whole == marker + run


def test_results_are_put_in_call_order_only_if_every_id_matches():
    def answering(*ids):
        results = [{"role": "tool", "tool_call_id": id_, "name": "own", "content": id_} for id_ in ids]
        return flat([calling(("f", {}), ("g", {})), *results])

    assert 'tool="f" index="1">F<' in answering("G", "F")
    assert 'tool="g" index="2">G<' in answering("G", "F")
    assert 'tool="own" index="1">G<' in answering("G", "X")


@pytest.mark.parametrize(
    ("messages", "options", "kind"),
    [
        (HI, {"chat_template_kwargs": {"thinking_effort": "medium"}}, "error"),
        ([calling(("f", [1]))], {}, "error"),
        (HI, {"continue_final_message": True, "add_generation_prompt": False}, "unsupported"),
        (HI, {"chat_template_kwargs": {"enable_thinking": False}}, "unsupported"),
        ([{"role": "developer", "content": "Hi"}], {}, "unsupported"),
        ([{"role": "user", "content": [{"type": "image"}]}], {}, "unsupported"),
    ],
)
def test_what_is_refused_and_what_is_undefined(host, messages, options, kind):
    assert chat(host, messages, **options).kind == kind


def test_the_chunker_cuts_a_run_before_its_25001st_character(host):
    whole, head, tail = host.run([Call("encode", " " * count) for count in (25_001, 25_000, 1)])
    assert whole == head + tail
    assert [len(chunk) for chunk in adapter.chunks("a " * 200_001)] == [400_000, 2]


@given(st.text("a \n\x1c\u200b", max_size=30))
def test_chunks_match_a_walk_over_the_characters(text):
    expected, run = [], 0
    for place, character in enumerate(text):
        run = run + 1 if place % 12 and character.isspace() == text[place - 1].isspace() else 1
        if place % 12 == 0 or run > 3:
            expected.append("")
            run = 1
        expected[-1] += character
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapter, "SLICE", 12)
        patch.setattr(adapter, "LONGEST_RUN", 3)
        assert list(adapter.chunks(text)) == expected

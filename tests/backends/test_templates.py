"""The template engines against transformers, whose set-up they follow."""

import json

import pytest

from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import make_call
from tokfuzz.model.outcome import Failure
from tokfuzz.tokenizer.load import load_tokenizer

TEMPLATE = """{{ bos_token }}{{ strftime_now(clock or "%Y") }}
{% if tools %}{{ tools | tojson(indent=2) }}{{ tools | tojson }}{% endif %}
{% for message in messages %}
    {% if message.role == "skipped" %}{% continue %}{% endif %}
    {% if message.role == "refused" %}{{ raise_exception("no such role") }}{% endif %}
    {% generation %}{{ message.role.upper() }} {{ message.reasoning_content }}{% endgeneration %}
    {% if message.content is string %}{{ message.content | trim if trims else message.content }}
    {% else %}{% for part in message.content %}{{ part.text }}{% endfor %}{% endif %}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}ASSISTANT{% endif %}"""
USER = {"role": "user", "content": "<b> & é\r\n"}
CONTINUED = {"add_generation_prompt": False, "continue_final_message": True}
RENDERED = [
    make_call("chat", [USER, {"role": "skipped"}], tools=[{"name": "<é>", "a": [1.5, None, True]}]),
    make_call("chat", [USER, {"role": "assistant", "content": None, "reasoning": "why"}]),
    make_call("chat", [USER], **CONTINUED),
    make_call("chat", [USER], chat_template_kwargs={"trims": True}, **CONTINUED),
    make_call("chat", [{"role": "user", "content": [{"type": "text", "text": "a "}]}], **CONTINUED),
]
REFUSED = [
    make_call("chat", [{"role": "refused"}]),
    make_call("chat", [USER], continue_final_message=True),
]


@pytest.fixture(scope="module")
def tokenizer(builtin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("templated")
    document = json.loads((builtin.folder / builtin.json_file).read_text())
    document["truncation"] = {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0}
    (folder / "tokenizer.json").write_text(json.dumps(document))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": TEMPLATE, **builtin.named_tokens}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return load_tokenizer(str(folder))


def answers(spec, tokenizer, calls=(*RENDERED, *REFUSED)):
    with Host(resolve_backend(spec), tokenizer) as host:
        return [o.kind if isinstance(o, Failure) else o for o in host.run(calls)]


def test_both_engines_give_the_ids_of_transformers(tokenizer):
    expected = answers("transformers", tokenizer)
    assert all(isinstance(ids, bytes) for ids in expected[: len(RENDERED)])
    assert expected[len(RENDERED) :] == ["error", "error"]
    assert answers("jinja2", tokenizer) == expected
    assert answers("minijinja", tokenizer) == expected


@pytest.mark.parametrize("spec", ["jinja2", "minijinja"])
def test_a_prompt_that_holds_the_time_is_not_compared(tokenizer, spec):
    calls = [make_call("chat", [USER], chat_template_kwargs={"clock": clock}) for clock in ("%H:%M", "%S")]
    assert answers(spec, tokenizer, calls) == ["unsupported"] * 2


def with_config(builtin, folder, **config):
    (folder / "tokenizer.json").write_bytes((builtin.folder / builtin.json_file).read_bytes())
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **builtin.named_tokens, **config}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return load_tokenizer(str(folder))


@pytest.mark.integration
@pytest.mark.parametrize("in_files", [False, True])
def test_tools_pick_their_template_and_every_named_token_is_a_variable(builtin, tmp_path, in_files):
    templates = {"default": "plain {{ image_token }}", "tool_use": "tools {{ turn }} {{ tools | length }}"}
    config = {"image_token": "<|bos|>", "extra_special_tokens": {"turn": "<|turn|>"}}
    if in_files:
        (tmp_path / "chat_template.jinja").write_text(templates["default"])
        (tmp_path / "additional_chat_templates").mkdir()
        (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text(templates["tool_use"])
    else:
        config["chat_template"] = [{"name": name, "template": text} for name, text in templates.items()]
    tokenizer = with_config(builtin, tmp_path, **config)
    calls = [make_call("chat", [USER], tools=tools) for tools in (None, [], [{"name": "f"}])]
    prompts = ("plain <|bos|>", "tools <|turn|> 0", "tools <|turn|> 1")
    expected = answers("tokenizers", tokenizer, [make_call("encode", prompt) for prompt in prompts])
    for spec in ("jinja2", "minijinja", "transformers==5.27.1"):
        assert answers(spec, tokenizer, calls) == expected, spec


def test_a_marker_is_not_compared_where_the_model_sanitizes_it(builtin, tmp_path):
    tokenizer = with_config(
        builtin, tmp_path, chat_template="{{ messages[0].content }}", sanitize_control_tokens=True
    )
    calls = [make_call("chat", [{"role": "user", "content": text}]) for text in ("a", "a<|eos|>")]
    plain, marked = answers("jinja2", tokenizer, calls)
    assert isinstance(plain, bytes) and marked == "unsupported"

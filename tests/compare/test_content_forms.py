"""A server may give a template the content in the form that the template reads, and in no other."""

import pytest
from jinja2 import Template

from tokfuzz.compare.content_forms import expected_of_servers
from tokfuzz.model.case import make_call
from tokfuzz.model.results import pack

PRINTS = "{{ messages[0].content }}"
LOOPS = "{% for part in messages[0].content %}[{{ part.text }}]{% endfor %}"
PARTS = [{"type": "text", "text": text} for text in ("a", "", "b")]


def ids(text):
    return pack(map(ord, text))


@pytest.mark.parametrize(
    ("template", "content", "prompt", "is_accepted"),
    [
        (LOOPS, "ab", "[ab]", True),
        (LOOPS, "ab", "[a]", False),
        (LOOPS, PARTS, "[a\n\nb]", False),
        (PRINTS, PARTS, "a\n\nb", True),
        (PRINTS, PARTS, "a\nb", True),
        (PRINTS, PARTS, "ab", False),
        (PRINTS, "ab", "[{'type': 'text', 'text': 'ab'}]", False),
    ],
)
def test_only_the_form_that_the_template_reads_is_accepted(template, content, prompt, is_accepted):
    def reference(calls):
        return [ids(Template(template).render(messages=call.messages)) for call in calls]

    call = make_call("chat", [{"role": "user", "content": content}])
    (expected,) = expected_of_servers([(call, *reference([call]), ids(prompt))], reference)
    assert (expected == ids(prompt)) == is_accepted

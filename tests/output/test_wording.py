from dataclasses import replace

import pytest

from made_up import REPORT
from tokfuzz.model.excuses import NOT_POLICIES
from tokfuzz.output.terminal import make_console, print_summary
from tokfuzz.output.wording import excuse_lines


@pytest.mark.parametrize("excuse", NOT_POLICIES)
def test_an_excuse_that_strict_does_not_affect_is_listed_apart_from_the_policies(excuse, capsys):
    assert excuse_lines(replace(REPORT, policies={excuse: 2})) == [f"Also excused: {excuse} 2"]
    print_summary(make_console(), replace(REPORT, policies={"unknown ids": 3, excuse: 2}))
    lines = capsys.readouterr().out.splitlines()
    assert "Differences of policy (findings with --strict): unknown ids 3" in lines
    assert f"Also excused: {excuse} 2" in lines

import pytest

from released.program import RELEASES, TODAY, Program


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    """The folder of a frozen release. Tests copy from it, and never run a command in it."""
    return request.param


@pytest.fixture
def today(tmp_path):
    """Today's program, in an empty folder."""
    return Program(TODAY, tmp_path)

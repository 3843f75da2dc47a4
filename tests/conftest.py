import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["vocabularies"]

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def unhurried_generalizing(monkeypatch):
    """Tests that call triage directly must not depend on how busy the machine is."""
    monkeypatch.setattr("tokfuzz.triage.triage.GENERALIZE_SECONDS", 120)
    monkeypatch.setattr("tokfuzz.triage.reach.classify.REACH_SECONDS", 120)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that skips for a missing dependency or file fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report

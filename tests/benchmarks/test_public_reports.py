"""The sample of public reports, and the trials that are made from it."""

import tomllib

import public_bugs

REPORTS = tomllib.loads(public_bugs.SAMPLE.read_text(encoding="utf-8"))["report"]


def test_the_sample_has_thirty_distinct_reports_and_at_most_five_of_a_project():
    sample = [report for report in REPORTS if not report.get("further")]
    projects = [report["project"] for report in sample]
    assert len({report["link"] for report in sample}) == len(sample) == 30
    assert max(map(projects.count, projects)) <= 5
    assert {report["label"] for report in REPORTS} == {"runs", "added", "adapter"}


def test_each_trial_belongs_to_one_report():
    assert [report["trial"] for report in REPORTS if "trial" in report] == [
        bug.name for bug in public_bugs.BUGS
    ]

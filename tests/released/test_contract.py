"""Today's program offers everything that each release's `contract.json` lists."""

import threading

import pytest

import tokfuzz
from released import survey
from released.program import RELEASES, read_json
from released.superset import losses


@pytest.fixture
def contract(release):
    return read_json(release / "contract.json")


def required(entries):
    return {name for name, entry in entries.items() if entry["required"]}


def test_the_first_release_is_frozen():
    assert "v1" in [release.name for release in RELEASES]


def test_only_additions_are_no_loss():
    released = {"findings": [{"id": "a", "hits": 1}]}
    assert losses(released, {"findings": [{"id": "a", "hits": 1, "new": 0}], "new": 0}) == []
    assert losses(released, {"findings": [{"id": "a"}]}) == ["/findings/0/hits is missing"]
    assert losses(released, {"findings": [{"id": "a", "hits": 2}]}) == ["/findings/0/hits was 1, and is 2"]
    assert len(losses(released, {"findings": []})) == 1


def test_commands_and_flags_remain(contract, today):
    commands = survey.commands(today)
    assert contract["commands"].keys() <= commands.keys()
    for command, flags in contract["commands"].items():
        assert flags.keys() <= commands[command].keys(), command
        assert required(commands[command]) <= required(flags), command
        for name, old in flags.items():
            new = commands[command][name]
            assert new["takes_value"] == old["takes_value"], (command, name)
            assert set(old.get("choices", ())) <= set(new.get("choices", ())), (command, name)


def test_keys_of_the_configuration_file_remain(contract, today):
    survey.read_toml_keys(today, contract["toml_keys"], status=(0,))
    # This shows that the command does read the keys, so that accepting them means something.
    assert "no_such_key" in survey.read_toml_keys(today, {"no_such_key": 1}, status=(2,)).stderr


def test_python_names_take_the_same_arguments(contract, today):
    names = survey.python_names(today)
    assert contract["python"].keys() <= names.keys()
    for name, parameters in contract["python"].items():
        assert parameters.keys() <= names[name].keys(), name
        assert required(names[name]) <= required(parameters), name
        for parameter, old in parameters.items():
            assert old["position"] in (None, names[name][parameter]["position"]), (name, parameter)


def test_python_raises_where_the_command_line_exits_with_2(tmp_path):
    with pytest.raises(tokfuzz.TokfuzzError, match="missing"):
        tokfuzz.run_campaign(tokfuzz.Settings(backends=[str(tmp_path / "missing.py")], dir=tmp_path))


@pytest.mark.integration
def test_a_campaign_from_python_has_the_documented_report_and_events(today):
    from tokfuzz import events

    today.plant("planted.py", "DropsFormFeed")
    stop, heard = threading.Event(), []

    def listen(event):
        heard.append(event)
        if isinstance(event, events.Found):
            stop.set()

    backend = str(today.folder / "planted.py")
    settings = tokfuzz.Settings(
        backends=[backend], families=["controls"], workers=1, seed=7, dir=today.folder
    )
    report = tokfuzz.run_campaign(settings, listen, stop)
    assert report.seed == 7 and report.cases > 0 and 0 < report.seconds < settings.time
    assert [finding.case[0].payload for finding in report.findings] == ["\f"]
    assert backend in [entry.spec for entry in report.backends] and not report.covered
    assert {events.Started, events.Found, events.Finished} <= set(map(type, heard))


@pytest.mark.integration
def test_exit_statuses_and_json_fields_remain(contract, release, today):
    offered = survey.tour(today, release)
    assert losses(contract["exit_statuses"], offered["exit_statuses"]) == []
    for part in ("json", "events"):
        assert contract[part].keys() <= offered[part].keys()
        for name, old in contract[part].items():
            new = offered[part][name]
            assert old.keys() - new.keys() == set(), name
            assert [path for path in old if old[path] and new[path] not in (None, old[path])] == [], name

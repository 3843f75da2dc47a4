"""Databases that are old, too new, damaged, foreign, read-only or on a full disk."""

import ctypes
import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from running import COMMAND, tokfuzz
from tokfuzz.errors import TokfuzzError
from tokfuzz.store import schema
from tokfuzz.store.database import Database

FIRST = ["create table notes (text)"]
SECOND = ["alter table notes add column size", "update notes set size = length(text)"]
_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


def with_note(path):
    database = Database(path, [FIRST], write=True)
    with database.transaction() as db:
        db.execute("insert into notes values ('kept')")
    return database


def notes(path, migrations, *, write):
    with closing(Database(path, migrations, write=write)) as database:
        return database.rows("select * from notes")


def test_an_appended_migration_upgrades_an_old_file_but_only_for_a_writer(tmp_path):
    path = tmp_path / "old.db"
    with_note(path).close()
    before, upgraded = path.read_bytes(), [{"text": "kept", "size": 4}]
    assert notes(path, [FIRST, SECOND], write=False) == upgraded
    assert path.read_bytes() == before
    assert notes(path, [FIRST, SECOND], write=True) == upgraded
    assert notes(path, [FIRST, SECOND], write=True) == upgraded
    with pytest.raises(TokfuzzError, match="from a newer tokfuzz"):
        notes(path, [FIRST], write=False)


def test_a_migration_that_fails_halfway_changes_nothing(tmp_path):
    path = tmp_path / "old.db"
    with_note(path).close()
    with pytest.raises(TokfuzzError):
        notes(path, [FIRST, [*SECOND, "drop table absent"]], write=True)
    assert notes(path, [FIRST], write=True) == [{"text": "kept"}]


def test_a_log_without_its_index_is_read_where_nothing_can_be_written(tmp_path):
    copy = tmp_path / "copy"
    with closing(with_note(tmp_path / "live" / "notes.db")):
        shutil.copytree(tmp_path / "live", copy, ignore=shutil.ignore_patterns("*-shm"))
    make_read_only(copy)
    program = (
        "import pathlib, sys; from tokfuzz.store.database import Database;"
        "print(Database(pathlib.Path(sys.argv[1]), [[]], write=False).rows('select * from notes'))"
    )
    done = restricted([COMMAND[0], "-c", program, copy / "notes.db"], obey_permissions)
    assert "kept" in done.stdout, done.stderr


@pytest.fixture
def folder(tmp_path):
    for file, migrations in (("crashes/findings.db", schema.FINDINGS), ("corpus/corpus.db", schema.CORPUS)):
        Database(tmp_path / file, migrations, write=True).close()
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.db")}


def assert_refused(done, message):
    assert done.returncode == 2, done.stdout + done.stderr
    assert message in done.stderr and len(done.stderr.splitlines()) == 1, done.stderr


def execute(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.execute(sql)


def overwrite_header(path):
    path.write_bytes(b"\xff" * 100 + path.read_bytes()[100:])


def overwrite_last_page(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def make_newer(path):
    execute(path, "pragma user_version = 999")


def make_foreign(path):
    execute(path, "pragma user_version = 0")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (overwrite_header, "is damaged"),
        (overwrite_last_page, "is damaged"),
        (cut_short, "is damaged"),
        (make_newer, "from a newer tokfuzz"),
        (make_foreign, "some other program's"),
    ],
)
def test_a_database_that_cannot_be_used_is_left_as_it_is(folder, spoil, message):
    path = folder / "crashes/findings.db"
    spoil(path)
    before = contents(folder)
    with pytest.raises(TokfuzzError, match=message):
        Database(path, schema.FINDINGS, write=True)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [("corpus/corpus.db", cut_short, "is damaged"), ("crashes/findings.db", make_newer, "newer tokfuzz")],
)
def test_a_campaign_says_so_in_one_line(folder, file, spoil, message):
    spoil(folder / file)
    before = contents(folder)
    assert_refused(tokfuzz("run", "-b", "tokenizers", "--dir", folder), message)
    assert contents(folder) == before


def make_read_only(folder):
    for path in (*folder.rglob("*"), folder):
        path.chmod(0o555 if path.is_dir() else 0o444)


def obey_permissions():
    if os.getuid() == 0:
        assert ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0) == 0


def write_nothing():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def restricted(command, restriction):
    return subprocess.run(command, preexec_fn=restriction, capture_output=True, text=True, timeout=120)


def test_a_read_only_folder_can_be_listed_but_takes_no_campaign(folder):
    make_read_only(folder)
    before = contents(folder)
    assert_refused(
        restricted([*COMMAND, "run", "-b", "tokenizers", "--dir", folder], obey_permissions), "read-only"
    )
    assert restricted([*COMMAND, "list", "--dir", folder], obey_permissions).returncode == 0
    assert contents(folder) == before


def test_a_full_disk_can_be_listed(folder):
    done = restricted([*COMMAND, "list", "--dir", folder], write_nothing)
    assert done.returncode == 0, done.stderr

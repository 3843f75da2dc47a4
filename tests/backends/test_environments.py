import subprocess
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest

from tokfuzz.backends.ecosystems.pypi import environments
from tokfuzz.cache import silent
from tokfuzz.errors import TokfuzzError


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("UV_OFFLINE", "1")


def wheel(folder, version):
    path, info = folder / f"planted-{version}-py3-none-any.whl", f"planted-{version}.dist-info"
    with ZipFile(path, "w") as archive:
        archive.writestr("planted.py", "")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: planted\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


@pytest.mark.usefixtures("offline")
def test_callers_at_once_share_one_build(tmp_path):
    path, builds = wheel(tmp_path, "1.0"), []
    with ThreadPoolExecutor(3) as pool:
        pythons = set(
            pool.map(lambda _: environments.python_from("planted", path, (), builds.append), range(3))
        )
    assert len(builds) == 1
    subprocess.run([*pythons, "-c", "import planted"], check=True)


@pytest.mark.usefixtures("offline")
def test_an_interrupted_build_is_done_again(tmp_path):
    def interrupt(_message):
        raise KeyboardInterrupt

    path = wheel(tmp_path, "1.0")
    with pytest.raises(KeyboardInterrupt):
        environments.python_from("planted", path, (), interrupt)
    subprocess.run(
        [environments.python_from("planted", path, (), silent), "-c", "import planted"], check=True
    )


@pytest.mark.usefixtures("offline")
def test_without_an_index_the_newest_cached_release_serves(tmp_path, monkeypatch):
    with pytest.raises(TokfuzzError, match="cannot find a release of planted"):
        environments.python_with("planted", None, (), silent)
    for version in ("1.9", "1.10"):
        wheel(tmp_path, version)
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    newest = environments.python_with("planted", None, (), silent)
    assert environments.python_with("planted", "1.9", (), silent) != newest
    assert "planted-1.10-" in newest
    monkeypatch.delenv("UV_FIND_LINKS")
    assert environments.python_with("planted", None, (), silent) == newest

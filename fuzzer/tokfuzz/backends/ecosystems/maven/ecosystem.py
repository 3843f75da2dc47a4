"""Specs such as `maven:GROUP:ARTIFACT@1.1.0`. A host program is compiled against that one release, and cached."""

import os
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.client import memory_limit_mb
from tokfuzz.backends.ecosystems.maven.adapter import load_fields
from tokfuzz.backends.ecosystems.maven.literals import java_comment, literal
from tokfuzz.backends.ecosystems.packaged.ecosystem import PackagedEcosystem
from tokfuzz.backends.ecosystems.packaged.language import Language
from tokfuzz.backends.ecosystems.packaged.source import Syntax
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.toolchain import require, run_tool
from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError

_MAVEN = ["mvn", "--batch-mode", "--quiet"]
_COPY_JARS = [*_MAVEN, "dependency:copy-dependencies"]
_JARS = "target/dependency/*"
# Starting a program costs more than running it, so only the quick compiler is used. With one thread for
# collecting garbage, the program's CPU time is that of the calls.
_QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
# If native code aborts, the JVM must neither write a log file nor bury that code's last words.
_NO_FILES = ["-XX:+SuppressFatalErrorMessage", "-XX:-UsePerfData"]
_LOG_TO_STDERR = ["-XX:+DisplayVMOutputToStderr", "-Xlog:disable", "-Xlog:all=warning:stderr"]

JAVA = Language(
    Syntax(
        "adapter.java",
        definition=r"(?:import [\w.]+\.|static class |static [^(\n]+ (?=\w+\())(?P<name>\w+)",
        parameter=r"[\w\]>] (\w+)[,)]",
        release_guard=r"// Only (?:from|(?P<not>before)) (?P<since>\S+)\.\n",
    ),
    literal,
    templates=Path(__file__).with_name("templates"),
    host_files=("Host.java", "Protocol.java", "pom.xml"),
    repro_files=("Repro.java", "pom.xml"),
    repro_build=_COPY_JARS,
    # A library may unpack its native code into the home folder.
    repro_run=["java", "-Duser.home=.", "-cp", _JARS, "Repro.java"],
    repro_usage=f"mvn -q dependency:copy-dependencies && {{variables}}java -cp '{_JARS}' Repro.java",
    host_adapter="ecosystems.maven.adapter",
    load_fields=load_fields,
)


class Maven(PackagedEcosystem):
    name, prefix, noun, cache_folder = "maven", "maven", "Maven artifact", "maven"
    tools, remedy = ("java", "javac", "mvn"), "install a JDK, 11 or later, and Maven"
    language = JAVA

    def build(self, folder: Path, library: Library, version: str, progress: Progress) -> None:
        release = f"maven:{library.name}@{version}"
        progress(f"Building {release} with mvn")
        if (done := _run_maven(_COPY_JARS, folder)).returncode:
            if f"{library.name}:" in done.stdout and version not in self.published(library):
                raise self.no_such_release(library, version)
            raise TokfuzzError(f"mvn could not fetch {release}: {_cause(done)}")
        # -parameters keeps the names by which `Protocol` passes the fields of a request.
        options = ["--release", "11", "-parameters", "-proc:none", "-encoding", "UTF-8", "-cp", _JARS]
        quick = [f"-J{option}" for option in _QUICK_START]
        done = run_tool(["javac", *quick, *options, "Host.java", "Protocol.java"], folder)
        if done.returncode:
            log = folder / "build.log"
            log.write_text(done.stderr)
            cause = next((line for line in done.stderr.splitlines() if "error" in line), "it gave no reason")
            raise TokfuzzError(f"javac could not build {release}: {cause[:300]} (see {log})")

    def host_command(self, folder: Path, library: Library) -> list[str]:
        """The heap gets half of the host's memory, which leaves the rest to the JVM itself and to native code."""
        return [
            require("java", f"maven:{library.name}", self.remedy),
            *_QUICK_START,
            *_NO_FILES,
            *_LOG_TO_STDERR,
            f"-Xmx{memory_limit_mb() // 2}m",
            f"-Xms{memory_limit_mb() // 16}m",
            f"-Duser.home={folder}",
            *("-cp", os.pathsep.join([str(folder), str(folder / _JARS)])),
            "Host",
        ]

    def published(self, library: Library) -> list[str]:
        """Maven itself has no command that lists releases, but it fetches their list to resolve a range.

        The range is that of a parent project, since Maven looks for a parent before it needs any plugin. The
        local repository is an empty one, so that the lists in it are fresh and come from the user's own mirrors.
        """
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (pom,) = self.language.render(("releases.xml",), library=library).values()
            (folder / "pom.xml").write_text(pom)
            done = _run_maven([*_MAVEN, f"-Dmaven.repo.local={folder / 'repository'}", "validate"], folder)
            versions = [
                element.text or ""
                for file in folder.glob("repository/**/maven-metadata-*.xml")
                for element in ElementTree.parse(file).iterfind("{*}versioning/{*}versions/{*}version")
            ]
        if not versions:
            raise TokfuzzError(
                f"mvn could not list the releases of {library.name} ({_cause(done)}); "
                f"name one, as in maven:{library.name}@VERSION"
            )
        return versions

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        return super().write_repro(replace(request, title=java_comment(request.title)))


def _run_maven(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    options = " ".join(["-XX:TieredStopAtLevel=1", os.environ.get("MAVEN_OPTS", "")])
    return run_tool(command, folder, {"MAVEN_OPTS": options})


def _cause(done: subprocess.CompletedProcess[str]) -> str:
    """Maven logs to standard output. Only the script that starts it, which may find no JDK, uses standard error."""
    errors = re.findall(r"\[(?:ERROR|FATAL)\] (\w.{60,})", done.stdout) or done.stderr.splitlines()
    return errors[0][:400] if errors else "it gave no reason"

"""Parses a spec, which is the text after `-b` that names a backend and its options."""

import difflib
import re
from collections.abc import Iterable
from typing import NamedTuple

from tokfuzz.errors import TokfuzzError

VERSION = re.compile(r"[0-9][0-9A-Za-z.!+-]{0,63}")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
# Only a comma before `key=` starts an option. Any other comma belongs to a path, a URL or a command.
_OPTION_START = re.compile(r",\s*(?=[A-Za-z][\w-]*=)")
_RELEASE = re.compile(r"(?P<name>[^=@]*)(?:==(?P<version>.*)|@(?P<path>.*))?", re.DOTALL)


class Release(NamedTuple):
    """A Python library as a spec names it: at a version, from a path, or neither."""

    name: str
    version: str | None = None
    path: str | None = None


def split_options(spec: str) -> tuple[str, dict[str, str]]:
    """The target of a spec, and its `,key=value` options."""
    target, *pairs = _OPTION_START.split(spec.strip())
    options: dict[str, str] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if key in options or not value:
            raise TokfuzzError(f"backend {spec!r}: give the option {key} exactly one value")
        options[key] = value
    if "name" in options and not _NAME.fullmatch(options["name"]):
        raise TokfuzzError(
            f"name={options['name']!r} cannot name a backend: "
            "use up to 64 letters, digits, dots, dashes and underscores, and start with a letter or digit"
        )
    return target, options


def join_options(target: str, options: dict[str, str]) -> str:
    return ",".join([target, *(f"{key}={value}" for key, value in options.items())])


def given_name(spec: str) -> str | None:
    """The value of the option `name=`."""
    return split_options(spec)[1].get("name")


def without_name(spec: str) -> str:
    target, options = split_options(spec)
    return join_options(target, options) if options.pop("name", None) else spec


def parse_release(target: str) -> Release:
    match = _RELEASE.fullmatch(target)
    if match is None:
        raise TokfuzzError(f"backend {target!r}: write a release as NAME==VERSION")
    name, version, path = match.group("name", "version", "path")
    if version is not None and not VERSION.fullmatch(version):
        raise TokfuzzError(f"backend {target!r}: {version!r} is not a version, such as 0.3.2")
    if path == "":
        raise TokfuzzError(f"backend {target!r}: a checkout or a wheel must follow the @")
    return Release(name.strip().lower().replace("_", "-"), version, path)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A "did you mean" clause to end an error message with, or "" if no known word is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""

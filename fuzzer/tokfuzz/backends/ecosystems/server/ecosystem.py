"""Handles specs of the form `SERVER:URL`, which name a server that is already running."""

import math
from typing import Any
from urllib.parse import urlsplit

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.server.repro import curl_command
from tokfuzz.errors import TokfuzzError

# For each numeric option: its type, and its least and greatest values. With the greatest timeout and
# retries, a call still ends within the time that `client.py` allows a server's host.
_NUMBERS: dict[str, tuple[type, float, float]] = {
    "rate": (float, 0.1, 1e6),
    "timeout": (float, 0.01, 90),
    "retries": (int, 0, 4),
    "max_requests": (int, 1, 1e9),
    "concurrency": (int, 1, 64),
}
_MAX_SIZE = 600_000
"""Servers, and the proxies in front of them, refuse requests of a few megabytes."""


class Servers(Ecosystem):
    name = "server"

    def parse(self, text: str) -> Target | None:
        kind, colon, url = text.partition(":")
        return Target(kind, self.libraries[kind], location=url) if colon and kind in self.libraries else None

    def install(self, target: Target, wanted: Installation) -> Backend:
        kind, library = target.implementation, self.libraries[target.implementation]
        settings: dict[str, Any] = {
            "api": library.module,
            "url": _checked_url(library, target.location or ""),
        }
        allowed = ["model", "rate", "timeout", "retries", "concurrency"]
        allowed += ["max_requests"] if library.generates else []
        for key, value in wanted.options.items():
            if key not in allowed:
                raise TokfuzzError(
                    f"{kind}: has no option {key!r}; it takes {', '.join(allowed)}, name, "
                    "and an API key from the environment variable TOKFUZZ_API_KEY"
                )
            settings[key] = number_option(kind, key, value) if key in _NUMBERS else value
        if library.generates and "max_requests" not in settings:
            raise TokfuzzError(
                f"{kind}: generates a token for every call, which may cost money; "
                f"allow it with a cap, as in {kind}:URL,max_requests=200"
            )
        return Backend(
            wanted.spec,
            kind,
            "ecosystems.server.adapter",
            settings,
            pipeline=True,
            restartable=False,
            has_cpu_time=False,
            slow_calls=True,
            fixed_tokenizer=True,
            max_size=_MAX_SIZE,
            counts_only=library.counts_only,
        )

    def listings(self) -> list[Listing]:
        return [Listing(f"{kind}:URL", library.summary) for kind, library in self.libraries.items()]

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        return curl_command(request)

    def releases(self, target: Target) -> list[str]:
        raise TokfuzzError("a running server has no published releases; try another with `tokfuzz replay -b`")

    def public_name(self, target: Target) -> str:
        return f"{target.implementation}:URL"


def _checked_url(library: Library, url: str) -> str:
    """The error messages do not repeat the URL, because it may hold a secret."""
    kind = library.name
    if any(sign in url for sign in "@?#"):
        raise TokfuzzError(
            f"{kind}: the URL is stored with every finding, so it must hold no credentials, query or "
            "fragment; put an API key in the environment variable TOKFUZZ_API_KEY"
        )
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        hint = f", or a release, as in {kind}:latest" if library.release else ""
        raise TokfuzzError(f"{kind}: needs an http or https URL, as in {kind}:http://127.0.0.1:8000{hint}")
    return url.rstrip("/").removesuffix("/v1")


def number_option(kind: str, key: str, text: str) -> float:
    number_type, least, greatest = _NUMBERS[key]
    try:
        value: float = number_type(text)
    except ValueError:
        value = math.nan
    if not least <= value <= greatest:
        noun = "a whole number" if number_type is int else "a number"
        raise TokfuzzError(f"{kind}: {key} must be {noun} from {least:g} to {greatest:,.0f}, not {text!r}")
    return value

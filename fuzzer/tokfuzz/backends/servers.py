"""Running servers: checks a URL and its options, and names the adapter that talks to it."""

import math
from typing import Any
from urllib.parse import urlsplit

from tokfuzz.backends.backend import Backend
from tokfuzz.errors import TokfuzzError

SERVERS = {
    "vllm": "a vLLM server: tokenize, detokenize and chat",
    "sglang": "an SGLang server: tokenize, detokenize and chat",
    "smg": "an smg gateway: tokenize and detokenize",
    "llamacpp": "a llama-server: tokenize, detokenize and chat",
    "openai": "an OpenAI-compatible server: token counts only; it generates, so it needs max_requests=",
}

# For each numeric option: its type, and its least and greatest values. With the greatest timeout and
# retries, a call still ends before the client gives its host up for stuck.
_NUMBERS: dict[str, tuple[type, float, float]] = {
    "rate": (float, 0.1, 1e6),
    "timeout": (float, 0.01, 90),
    "retries": (int, 0, 4),
    "max_requests": (int, 1, 1e9),
}


def resolve(spec: str, kind: str, url: str, options: dict[str, str]) -> Backend:
    settings: dict[str, Any] = {"url": _checked_url(kind, url)}
    allowed = ["model", "rate", "timeout", "retries", *(["max_requests"] if kind == "openai" else [])]
    for key, value in options.items():
        if key not in allowed:
            raise TokfuzzError(
                f"{kind}: has no option {key!r}; it takes {', '.join(allowed)}, name, "
                "and an API key from the environment variable TOKFUZZ_API_KEY"
            )
        settings[key] = _number(kind, key, value) if key in _NUMBERS else value
    if kind == "openai" and "max_requests" not in settings:
        raise TokfuzzError(
            "openai: generates a token for every call, which may cost money; "
            "allow it with a cap, as in openai:URL,max_requests=200"
        )
    return Backend(spec, kind, f"{kind}_server", settings, pipeline=True, remote=True)


def _checked_url(kind: str, url: str) -> str:
    """No message repeats the URL, which may hold a secret."""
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
        raise TokfuzzError(f"{kind}: needs an http or https URL, as in {kind}:http://127.0.0.1:8000")
    return url.rstrip("/").removesuffix("/v1")


def _number(kind: str, key: str, text: str) -> float:
    number_type, least, greatest = _NUMBERS[key]
    try:
        value: float = number_type(text)
    except ValueError:
        value = math.nan
    if not least <= value <= greatest:
        noun = "a whole number" if number_type is int else "a number"
        raise TokfuzzError(f"{kind}: {key} must be {noun} from {least:g} to {greatest:,.0f}, not {text!r}")
    return value

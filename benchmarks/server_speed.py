"""Cases per second of a campaign on vLLM's Rust frontend, as a ratio to the requests of one bare connection.

Both use Kimi K3 and the same server. Loading is not counted. Run it on an idle machine.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import closing, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from real_vocabularies import source_of

from tokfuzz.backends.process import served
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.campaign.settings import Settings, parse_duration
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Event, Progressed
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.run import run_campaign

_RELEASE = "vllm:0.35.0"
_BARE_SECONDS = 3.0


def bare_rate(url: str) -> float:
    """Requests a second, each for one short prompt, with nothing compared."""
    count, began = 0, time.monotonic()
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        while (seconds := time.monotonic() - began) < _BARE_SECONDS:
            body = json.dumps({"prompt": f"The answer is {count}.", "add_special_tokens": False}).encode()
            connection.request("POST", "/v1/completions/render", body, {"Content-Type": "application/json"})
            json.load(connection.getresponse())[0]["token_ids"]
            count += 1
    return count / seconds


def campaign_rate(spec: str, seconds: float) -> float:
    """Cases a second of a whole campaign, triage included, without what arrives after its time."""
    rate = 0.0

    def listen(event: Event) -> None:
        nonlocal rate
        if isinstance(event, Progressed) and 0 < event.seconds <= seconds:
            rate = event.cases / event.seconds

    with tempfile.TemporaryDirectory(prefix="tokfuzz-server-speed-") as folder:
        settings = Settings(
            tokenizer=source_of("kimi"), backends=[spec], time=seconds, seed=1, dir=Path(folder)
        )
        run_campaign(settings, listen)
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--url", help=f"a running `vllm-rs render`; by default {_RELEASE} is installed and started"
    )
    parser.add_argument("--time", type=parse_duration, default=30.0, help="for each campaign; by default 30s")
    arguments = parser.parse_args()
    tokenizer = load_tokenizer(source_of("kimi"))
    with nullcontext(arguments.url) if arguments.url else served(resolve_backend(_RELEASE), tokenizer) as url:
        bare = bare_rate(url)
        print(f"one bare connection: {bare:,.0f} requests/s", flush=True)
        for label, options in (("campaign", ""), ("campaign with concurrency=1", ",concurrency=1")):
            rate = campaign_rate(f"vllm:{url}{options}", arguments.time)
            print(f"{label}: {rate:,.0f} cases/s, {rate / bare:.2f} times the bare connection", flush=True)


if __name__ == "__main__":
    try:
        main()
    except TokfuzzError as error:
        sys.exit(str(error))

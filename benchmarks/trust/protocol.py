"""Runs the campaigns of one trial, and gives its record."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from . import scoring
from .backend import write_backend_file
from .catalogue import STACK
from .hits import count_hits
from .planting import Bug, Trial
from .program import BACKEND, DEFAULT_PROGRAM, Campaign, ProgramError, command, run_campaign
from .sources import vocabulary_of
from .vocabularies import BUILTIN

PINS = "tokfuzz.pins"
# Written by `tokfuzz pin`. It accepts tiktoken's own failure on a million spaces, which would otherwise
# turn every gate on the built-in tokenizer red, and take longer to minimize than the rest of a trial.
REFERENCE_PINS = Path(__file__).with_name("reference.pins")
GREEN_MARGIN_S = 2
LOG_TAIL = 2000


@dataclass(frozen=True)
class Settings:
    seed: int = 1
    pin_time: float = 6
    green_time: float = 5
    red_time: float = 30
    stack_time: float = 45
    workers: int = 1
    stack_workers: int = 2


@dataclass(frozen=True)
class TrialRun:
    """One trial in one empty folder."""

    trial: Trial
    folder: Path
    settings: Settings
    program: Path = DEFAULT_PROGRAM

    def record(self) -> dict:
        trial = self.trial
        about = {
            "name": trial.name,
            "kind": trial.kind,
            "tokenizer": trial.tokenizer,
            "planted": [bug.name for bug in trial.bugs],
            "settings": asdict(self.settings),
        }
        if trial.tokenizer == BUILTIN:
            shutil.copy(REFERENCE_PINS, self.folder / PINS)
        return about | (self._stack() if trial.kind == STACK else self._pair())

    def _pair(self) -> dict:
        first, second = self.trial.bugs
        settings, seed = self.settings, self.settings.seed
        vocabulary = vocabulary_of(self.trial.tokenizer, self.program)

        hits_file = self.folder / "hits"

        self._plant([first], hits_file)
        name = "pin"
        pin = self._campaign(name, settings.pin_time, seed)
        if pin.exit_status in (0, 1) and not scoring.was_found(vocabulary, pin, first):
            name = "pin-longer"
            pin = self._campaign(name, settings.red_time, seed, "--stop-on-finding")
        if not scoring.was_found(vocabulary, pin, first):
            verdict = scoring.FIRST_NOT_FOUND if pin.exit_status in (0, 1) else scoring.FAILED
            return {"pin": _stage(verdict, pin)}
        self._pin(name, pin)
        record = {"pin": _stage(scoring.OK, pin)}

        # A gate that ends before the search reaches the first bug would pass without testing the pin.
        found_s = min(finding["first_seen_s"] for finding in scoring.against_backend(pin.findings))
        green_time = max(settings.green_time, found_s + GREEN_MARGIN_S)
        hits_file.unlink(missing_ok=True)
        green = self._gate("green", scoring.green_verdict, green_time, seed + 1)
        record["green"] = green | {"hits": count_hits(hits_file)}

        def red_verdict(campaign: Campaign) -> str:
            return scoring.red_verdict(vocabulary, campaign, first, second, count_hits(hits_file))

        self._plant([first, second], hits_file)
        hits_file.unlink(missing_ok=True)
        red = self._gate("red", red_verdict, settings.red_time, seed + 2, "--stop-on-finding")
        return record | {"red": red | {"hits": count_hits(hits_file)}}

    def _stack(self) -> dict:
        bugs, seconds = self.trial.bugs, self.settings.stack_time
        self._plant(bugs)
        campaign = self._campaign(STACK, seconds, self.settings.seed)
        if campaign.exit_status not in (0, 1) and not campaign.findings:
            raise ProgramError(
                f"the campaign exited with {campaign.exit_status}: {campaign.stderr[-LOG_TAIL:]}"
            )
        vocabulary = vocabulary_of(self.trial.tokenizer, self.program)
        return _facts(campaign) | scoring.score_stack(vocabulary, campaign, bugs, seconds)

    def _gate(
        self, name: str, judge: Callable[[Campaign], str], seconds: float, seed: int, *flags: str
    ) -> dict:
        campaign = self._campaign(name, seconds, seed, *flags)
        if judge(campaign) == scoring.REFERENCE_FINDING:
            # That says nothing about the planted bugs. A user would pin it and run the gate again.
            self._pin(name, campaign)
            campaign = self._campaign(f"{name}-again", seconds, seed, *flags)
        return _stage(judge(campaign), campaign)

    def _plant(self, bugs: Sequence[Bug], hits_file: Path | None = None) -> None:
        write_backend_file(self.folder / BACKEND, bugs, self.trial.operations, hits_file)

    def _pin(self, name: str, campaign: Campaign) -> None:
        ids = [finding["id"] for finding in scoring.unpinned(campaign)]
        command(self.program, self.folder, "pin", *ids, "--dir", name, "--pins", PINS)

    def _campaign(self, name: str, seconds: float, seed: int, *flags: str) -> Campaign:
        """Each campaign starts with an empty folder, as in CI, and shares only the pins with the others."""
        workers = self.settings.stack_workers if name == STACK else self.settings.workers
        arguments = [self.trial.tokenizer, "--seed", str(seed), "--workers", str(workers), *flags]
        arguments += ["--pins", PINS] if (self.folder / PINS).exists() else []
        return run_campaign(self.program, self.folder, name, seconds, arguments)


def _facts(campaign: Campaign) -> dict:
    facts = {"exit": campaign.exit_status, "cases": campaign.cases, "seconds": campaign.seconds}
    return facts if campaign.exit_status in (0, 1) else facts | {"stderr": campaign.stderr[-LOG_TAIL:]}


def _stage(verdict: str, campaign: Campaign) -> dict:
    findings = [scoring.summary(finding) for finding in scoring.unpinned(campaign)]
    return {"verdict": verdict, **_facts(campaign), "findings": findings}

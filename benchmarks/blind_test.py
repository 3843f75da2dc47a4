"""Runs a default campaign on GPT-2 against each PLANTED bug of blind_bugs.py, and prints the time to it."""

import argparse
import tempfile
from pathlib import Path

from blind_bugs import BUGS

from tokfuzz import Settings, run_campaign
from tokfuzz.events import Found, Progressed
from tokfuzz.model.display import case_source


def trial(name, seconds, seed):
    clock, times = [0.0], []

    def listen(event):
        if isinstance(event, Progressed):
            clock[0] = event.seconds
        elif isinstance(event, Found):
            times.append(clock[0])

    with tempfile.TemporaryDirectory() as folder:
        backend = Path(folder) / "planted.py"
        source = Path(__file__).with_name("blind_bugs.py").read_text(encoding="utf-8")
        backend.write_text(f"{source}\nload = {name}\n", encoding="utf-8")
        settings = Settings(
            tokenizer="openai-community/gpt2",
            backends=[str(backend)],
            time=seconds,
            seed=seed,
            dir=folder,
            stop_on_finding=True,
        )
        findings = run_campaign(settings, listen).findings
    if not findings:
        return f"| `{name}` | missed | |"
    return f"| `{name}` | {times[0]:.1f} s | `{'; '.join(case_source(findings[0].case, 70))}` |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", help="class names; by default all")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| Planted bug | Reported after | Minimal case |\n|---|---|---|")
    for bug in arguments.bugs or [bug.__name__ for bug in BUGS]:
        print(trial(bug, arguments.seconds, arguments.seed), flush=True)

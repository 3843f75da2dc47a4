"""`tokfuzz replay`, which runs stored findings and pins again."""

from typing import Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import open_store
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable
from tokfuzz.output.wording import BROKEN_PIN

_PINNED = {"reproduced": "as pinned"} | {result: f"FAILS: {why}" for result, why in BROKEN_PIN.items()}
_UNPINNED = {"changed": "still diverges, in another way", "agrees": "agrees (fixed)"}
_ANOTHER_LIBRARY = {"reproduced": "diverges alike", "changed": "diverges, in another way"}


def replay(
    finding_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="By default, all.")
    ] = None,
    backends: options.Backends = None,
    folder: options.Dir = None,
    pins: options.Pins = None,
    trust_stored: options.TrustStored = False,
    trust_remote_code: options.TrustRemoteCode = False,
    junit: options.Junit = None,
    as_json: options.Json = False,
) -> None:
    """Run stored findings and pins again, on their own backend or on another release.

    Fails if a finding that is not pinned still diverges, or if a pinned one has changed or is gone.
    """
    from tokfuzz.backends.registry import library_of
    from tokfuzz.output.documents import replay_document
    from tokfuzz.output.finding_text import with_version
    from tokfuzz.output.junit import reporting_errors, write_replays
    from tokfuzz.workflows.replay import fails, replay_stored
    from tokfuzz.workflows.stored import Consent

    consent = Consent(backends or (), trust_stored, trust_remote_code)
    results = []
    with reporting_errors(junit, "replay"), open_store(folder, pins, write=True) as store:
        for result in replay_stored(store, finding_ids or (), consent, options.progress):
            results.append(result)
            words = (_PINNED if result.finding.status == "pinned" else _UNPINNED).get(result.result)
            if result.missed_a_rare_pin:
                words = "not seen this time, but pinned as a bug that shows only now and then"
            if backends and library_of(result.backend) != result.finding.library:
                words = _ANOTHER_LIBRARY.get(result.result)
            if not as_json:
                on = with_version(result.backend, result.version)
                line = f"{result.finding.id}  {on}: {words or result.result}  ({result.finding.title})"
                print(printable(line), flush=True)
    if junit:
        write_replays(junit, [(result, fails(result)) for result in results])
    if as_json:
        options.print_json({"findings": [replay_document(result, fails(result)) for result in results]})
    elif not results:
        print("No findings are stored here.")
    problems = dict.fromkeys(result.detail for result in results if result.result == "not tested")
    if problems and not any(map(fails, results)):
        raise TokfuzzError(f"not everything could be replayed: {'; '.join(problems)}")
    for problem in problems:
        options.progress(f"warning: {problem}")
    raise typer.Exit(int(any(map(fails, results))))

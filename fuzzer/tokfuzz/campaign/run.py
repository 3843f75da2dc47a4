"""Sets a campaign up from its settings, and runs it."""

import random
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from tokfuzz.cache import Progress
from tokfuzz.campaign.coordinator import Coordinator
from tokfuzz.campaign.pools.base import Pool
from tokfuzz.campaign.pools.local import LocalPool
from tokfuzz.campaign.pools.resources import default_workers
from tokfuzz.campaign.settings import ENGINES, Settings
from tokfuzz.campaign.units import Assignment
from tokfuzz.compare.lineup import Lineup, make_lineup
from tokfuzz.engines import atheris
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Finished, InternalListener, Listener, Notice
from tokfuzz.model.report import Report
from tokfuzz.store.corpus import Corpus
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.hazards import hazards
from tokfuzz.tokenizer.load import load_tokenizer


def run(settings: Settings, emit: InternalListener, stop: threading.Event) -> Report:
    """Run one campaign. `workflows.run.run_campaign` is the public form, which attaches the outputs."""
    assignment = _assignment(settings, emit)
    ref = assignment.lineup.tokenizer.ref
    with ExitStack() as stack:
        store = stack.enter_context(FindingStore(settings.dir, write=True, pins_file=settings.pins))
        corpus = stack.enter_context(Corpus(settings.dir, write=True))
        if older := store.other_digests(ref.name, ref.digest):
            message = f"the files of {ref.name} have changed; {older} finding(s) on the earlier files are kept apart"
            emit(Notice(message, "warning"))
        stack.enter_context(stopping_on_signals(stop))
        pool = stack.enter_context(closing(_pool(settings, assignment, emit)))
        report = Coordinator(settings, assignment, pool, (store, corpus), emit, stop.is_set).run()
    if not report.cases and not report.findings:
        raise TokfuzzError("nothing was compared: no backend answered a case before the campaign ended")
    emit(Finished(report))
    return report


def _assignment(settings: Settings, emit: Listener) -> Assignment:
    def progress(message: str) -> None:
        emit(Notice(message))

    engines = tuple(dict.fromkeys(settings.engines or ENGINES))
    if "atheris" in engines and not atheris.available():
        if settings.engines or settings.native_coverage:
            raise TokfuzzError("atheris is not installed; it has wheels only for Linux on x86-64")
        engines = tuple(engine for engine in engines if engine != "atheris")
        progress("atheris is not installed, so the other engines run without it")
    tokenizer = load_tokenizer(settings.tokenizer, pattern=settings.pattern, progress=progress)
    lineup = make_lineup(
        tokenizer,
        settings.backends,
        settings.reference,
        strict=settings.strict,
        trust_remote_code=settings.trust_remote_code,
        may_stand_alone=True,
        progress=progress,
    )
    for hazard in hazards(tokenizer):
        emit(Notice(hazard, "warning"))
    if settings.mutate_tokenizer and tokenizer.json_file is None:
        raise TokfuzzError(f"--mutate-tokenizer needs a tokenizer.json, and {tokenizer.ref.name} has none")
    if (
        settings.mutate_tokenizer
        and lineup.reference
        and (lineup.reference.fixed_tokenizer or lineup.reference.files)
    ):
        raise TokfuzzError(
            f"--mutate-tokenizer needs a reference that can load other files, not {settings.reference}"
        )
    native = _instrumented(lineup, progress) if settings.native_coverage else {}
    seed = random.SystemRandom().randrange(1 << 31) if settings.seed is None else settings.seed
    return Assignment(
        replace(lineup, max_size=settings.max_size), seed, engines, settings.mutate_tokenizer, native
    )


def _instrumented(lineup: Lineup, progress: Progress) -> dict[str, str]:
    from tokfuzz.backends.instrumented import build_instrumented

    paths = {b.spec: str(path) for b in lineup.backends if (path := build_instrumented(b, progress))}
    if not paths:
        raise TokfuzzError(
            "--native-coverage needs riptoken, tiktoken, fastokens, tokenizers or a file in a Rust project"
        )
    return paths


def _pool(settings: Settings, assignment: Assignment, emit: Listener) -> Pool:
    if settings.scheduler is None:
        return LocalPool(assignment, settings.workers or default_workers())
    from tokfuzz.campaign.pools.dask import ClusterPool

    return ClusterPool(assignment, settings.scheduler, settings.workers, emit)


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Inside the block, Ctrl-C and SIGTERM only set `stop`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {
        number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

"""Sets an audit up from its settings, and runs it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends.registry import is_chat_only
from tokfuzz.campaign.pools.local import LocalPool
from tokfuzz.campaign.pools.resources import default_workers
from tokfuzz.campaign.run import stopping_on_signals
from tokfuzz.campaign.settings import Settings
from tokfuzz.campaign.units import Assignment
from tokfuzz.compare.lineup import Lineup, make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import AuditProgressed, Event, Notice, Stored
from tokfuzz.model.audit import AuditReport
from tokfuzz.output.folder import folder_writer
from tokfuzz.store.audits import RecordLog, save_audit
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.audit.coordinator import Coordinator
from tokfuzz.workflows.audit.stretches import Stretches
from tokfuzz.workflows.audit.worker import AuditWorker
from tokfuzz.workflows.readers.records import FormatName, PromptFile

AuditListener = Callable[[Notice | AuditProgressed], None]


@contextmanager
def run_audit(
    settings: Settings,
    paths: Sequence[Path],
    listener: AuditListener = lambda _: None,
    *,
    field: str | None = None,
    format_name: FormatName | None = None,
    stop: threading.Event | None = None,
) -> Iterator[tuple[AuditReport, RecordLog]]:
    """Gives the report, and the log that lists every changed and skipped record until the `with` block ends.

    The settings that describe a campaign's search are ignored. Setting `stop` ends the audit as Ctrl-C does.
    """
    files = [(str(path), PromptFile(path, field, format_name)) for path in dict.fromkeys(paths)]
    assignment = Assignment(_lineup(settings, listener), 0, (), worker_class=AuditWorker)
    write_folder, stop = folder_writer(settings.dir), stop or threading.Event()

    def emit(event: Event | Stored) -> None:
        if isinstance(event, Stored):
            write_folder(event)
        elif isinstance(event, Notice):
            listener(event)

    stretches = Stretches(files)
    with closing(RecordLog()) as log:
        with ExitStack() as stack:
            store = stack.enter_context(FindingStore(settings.dir, write=True, pins_file=settings.pins))
            workers = stretches.useful_workers(settings.workers or default_workers())
            stack.enter_context(stopping_on_signals(stop))
            pool = stack.enter_context(closing(LocalPool(assignment, workers)))
            coordinator = Coordinator(assignment, pool, stretches, (store, log), emit, listener, stop.is_set)
            report = coordinator.run(tuple(name for name, _ in files), settings.backends)
            report = replace(report, notes=(*(file.note for _, file in files if file.note), *report.notes))
            save_audit(settings.dir, report)
        yield report, log


def _lineup(settings: Settings, listener: AuditListener) -> Lineup:
    def progress(message: str) -> None:
        listener(Notice(message))

    lineup = make_lineup(
        load_tokenizer(settings.tokenizer, pattern=settings.pattern, progress=progress),
        settings.backends,
        settings.reference,
        strict=settings.strict,
        trust_remote_code=settings.trust_remote_code,
        progress=progress,
    )
    if settings.backends:
        return lineup
    # A template engine cannot encode a text, so it takes part only if the user names it.
    encoders = tuple(backend for backend in lineup.backends if not is_chat_only(backend.spec))
    if not encoders:
        raise TokfuzzError("nothing to compare: name a backend with -b (`tokfuzz backends` lists them)")
    return replace(lineup, backends=encoders)

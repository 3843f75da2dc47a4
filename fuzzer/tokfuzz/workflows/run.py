"""Runs a campaign with its outputs attached. `tokfuzz run` and `tokfuzz.run_campaign` both start here."""

import threading

from tokfuzz.campaign.run import run
from tokfuzz.campaign.settings import Settings
from tokfuzz.events import Event, Listener, Stored
from tokfuzz.model.report import Report
from tokfuzz.output.folder import folder_writer


def run_campaign(
    settings: Settings, listener: Listener | None = None, stop: threading.Event | None = None
) -> Report:
    """Run one campaign, and raise TokfuzzError if it cannot compare anything.

    `listener` is called with each event. Setting `stop` ends the campaign as Ctrl-C does.
    """
    write_folder = folder_writer(settings.dir)

    def emit(event: Event | Stored) -> None:
        if isinstance(event, Stored):
            write_folder(event)
        elif listener is not None:
            listener(event)

    return run(settings, emit, stop or threading.Event())

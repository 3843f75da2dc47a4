"""A property-based differential fuzzer for LLM tokenizers.

The names here are the documented Python API. They load on first use, so that commands start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokfuzz.campaign.settings import Settings
    from tokfuzz.errors import TokfuzzError
    from tokfuzz.store.findings import read_findings
    from tokfuzz.workflows.run import run_campaign

__all__ = ["Settings", "TokfuzzError", "read_findings", "run_campaign"]

_HOMES = {
    "Settings": "campaign.settings",
    "TokfuzzError": "errors",
    "read_findings": "store.findings",
    "run_campaign": "workflows.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokfuzz' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tokfuzz.{_HOMES[name]}"), name)

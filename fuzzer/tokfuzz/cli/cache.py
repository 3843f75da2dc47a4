"""The command `cache`, which shows and prunes the cache."""

import json
from datetime import datetime
from typing import Annotated

import typer

from tokfuzz.model.text import printable

_PRUNE = "Remove the least recently used entries until the cache is within its limit. Those in use stay."
_LIMIT = (
    "With --prune, shrink to this size in place of TOKFUZZ_CACHE_LIMIT. 0 removes all that is not in use."
)
_SNAPSHOTS = "With --prune, also remove copies of tokenizers. Their findings then need the original files."


def cache(
    prune: Annotated[bool, typer.Option("--prune", help=_PRUNE)] = False,
    limit: Annotated[str | None, typer.Option(metavar="SIZE", help=_LIMIT)] = None,
    snapshots: Annotated[bool, typer.Option("--snapshots", help=_SNAPSHOTS)] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Show the cache of environments, builds and tokenizers, or prune it. Safe beside a running campaign."""
    from rich.filesize import decimal

    from tokfuzz import cache as store
    from tokfuzz.cache_entries import entries_in
    from tokfuzz.errors import TokfuzzError
    from tokfuzz.sizes import parse_size

    if not prune and (limit is not None or snapshots):
        raise TokfuzzError("--limit and --snapshots go with --prune")
    root, allowed = store.cache_root(), store.cache_limit() if limit is None else parse_size(limit)
    removed = store.prune(allowed, snapshots=snapshots) if prune else {}
    rows = [
        (f"{e.kind}/{e.folder.name}", e.size(), datetime.fromtimestamp(e.last_used()), e.is_in_use())
        for e in entries_in(root)
    ]
    total, freed = sum(size for _, size, _, _ in rows), sum(removed.values())
    if as_json:
        entries = [
            {"name": name, "bytes": size, "last_used": used.astimezone().isoformat(), "in_use": is_in_use}
            for name, size, used, is_in_use in rows
        ]
        sums = {"bytes": total, "limit": allowed, "freed": freed}
        print(json.dumps({"version": 1, "folder": str(root), **sums, "entries": entries}, indent=2))
        return
    for name, size, used, is_in_use in [] if prune else rows:
        print(f"{decimal(size):>10}  {'in use' if is_in_use else f'{used:%Y-%m-%d}':<10}  {printable(name)}")
    if prune:
        print(
            f"Removed {len(removed):,} of {len(removed) + len(rows):,} entries, and freed {decimal(freed)}."
        )
    print(
        f"{printable(str(root))} holds {decimal(total)}. The limit is {decimal(allowed)}, tokenizers aside."
    )

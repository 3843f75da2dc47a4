"""One implementation at one version, as a value: all that is needed to start its host."""

import sys
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Backend:
    spec: str
    """As the user typed it."""
    library: str
    """What findings and pins know it by: the value of its option `name=`, or else its `implementation`."""
    adapter: str
    """The module that the host loads, below `tokfuzz.backends`, such as `libraries.tiktoken.adapter`."""
    options: dict[str, Any] = field(default_factory=dict)
    """Plain data for the adapter's `load`. Never a secret: it may be shown."""
    python: str = sys.executable
    environment: dict[str, str] = field(default_factory=dict)
    pipeline: bool = False
    """A whole pipeline, to be compared with the model's own behaviour where that is more than a library's."""
    restartable: bool = True
    """False for a server that somebody else runs. No instance of it is cold, and its silence may be an outage."""
    has_cpu_time: bool = True
    """Whether tokfuzz can read the CPU time that it uses, which tells a hang or slow growth from a busy machine."""
    slow_calls: bool = False
    """Each call is an HTTP request, so optional calls are left out, and faster backends do not wait for it."""
    fixed_tokenizer: bool = False
    """It cannot be given a variant of the tokenizer, or a shrunk one."""
    max_size: int | None = None
    """The longest text that is worth sending, if it is likely to refuse longer ones."""
    counts_only: bool = False
    """It reveals only the number of tokens, not their ids."""
    files: str | None = None
    """Its own tokenizer files, in place of the campaign's."""
    source_file: str | None = None
    """The user's own Python file, if that is what runs. atheris instruments it, and a cluster is sent a copy."""
    renamed_from: str | None = None
    """What `library` would be without the option `name=`."""

    @property
    def implementation(self) -> str:
        """What really runs, without release or options: `fastokens`, `crate:riptoken`, `smg`, `./mine.py`."""
        return self.renamed_from or self.library

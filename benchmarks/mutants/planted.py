"""What a mutant's backend file loads: a real library with one planted fault."""

import gc
import json
import re
from pathlib import Path
from types import FunctionType

from . import decoders, optimizations, slips
from .libraries import Library, read_source

_SURROGATE = re.compile("[\ud800-\udfff]")


def plant(source: dict, fault: str, parameters: dict) -> Library:
    home = next(module for module in (slips, decoders, optimizations) if hasattr(module, fault))
    return getattr(home, fault)(source, **parameters)


def _hide_from_coverage() -> None:
    """The faults stand for compiled code, so tokfuzz must neither trace their comparisons nor read their constants.

    It leaves a function alone if that has no source file.
    """
    here = str(Path(__file__).parent)
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__code__.co_filename.startswith(here):
            function.__code__ = function.__code__.replace(co_filename="<planted>")


class Planted:
    def __init__(self, folder: str, description: Path) -> None:
        mutant = json.loads(description.read_bytes())
        self._library = plant(read_source(Path(folder)), mutant["fault"], mutant["parameters"])
        _hide_from_coverage()

    def encode(self, text):
        return self._encode(text, True)

    def encode_ordinary(self, text):
        return self._encode(text, False)

    def decode(self, ids, skip_special_tokens):
        return self._library.decode(list(ids), skip_special_tokens)

    def _encode(self, text, markers):
        if _SURROGATE.search(text):
            raise NotImplementedError("libraries differ on lone surrogates by policy")
        return self._library.encode(text, markers)

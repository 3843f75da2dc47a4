"""Prints the parameters of each Python name that the docs mention, as JSON. Missing names are left out.

It is a script, so that a released program's own interpreter can run it.
"""

import importlib
import inspect
import json

DOCUMENTED = {
    "tokfuzz": "Settings TokfuzzError read_findings run_campaign",
    "tokfuzz.events": "Notice Started Progressed Found Finished",
    "tokfuzz.backends.conformance": "check_conformance",
    "tokfuzz.tokenizer.describe": "describe",
    "tokfuzz_strategies.boundaries": "boundary_texts placed_parts dense_parts",
    "tokfuzz_strategies.controls": "control_texts",
    "tokfuzz_strategies.conversations": "conversations",
    "tokfuzz_strategies.dice": "Dice strategy",
    "tokfuzz_strategies.ids": "id_lists id_parts",
    "tokfuzz_strategies.markers": "marker_texts",
    "tokfuzz_strategies.mixes": "short_texts mixed_parts",
    "tokfuzz_strategies.prefixes": "shared_prefixes twin_texts prefix_parts sequence_parts",
    "tokfuzz_strategies.realistic": "realistic_texts document_parts",
    "tokfuzz_strategies.runs": "runs unbroken_texts run_parts unbroken_parts",
    "tokfuzz_strategies.segments": "segment_lists",
    "tokfuzz_strategies.tokens": "token_texts",
    "tokfuzz_strategies.unicode": "unicode_texts surrogate_texts surrogate_parts",
    "tokfuzz_strategies.vocabulary": "Vocabulary",
    "tokfuzz_strategies.whitespace": "whitespace_runs whitespace_parts",
    "tokfuzz_strategies.words": "word_texts",
}


def parameters(value):
    """Each parameter's position (None if it is passed only by keyword) and whether it is required."""
    if isinstance(value, type) and issubclass(value, Exception):
        return {}
    return {
        name: {
            "position": None if parameter.kind is parameter.KEYWORD_ONLY else position,
            "required": parameter.default is parameter.empty
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD),
        }
        for position, (name, parameter) in enumerate(inspect.signature(value).parameters.items())
    }


if __name__ == "__main__":
    found = {
        f"{module}.{name}": parameters(value)
        for module, names in DOCUMENTED.items()
        for name in names.split()
        if (value := getattr(importlib.import_module(module), name, None))
    }
    print(json.dumps(found))

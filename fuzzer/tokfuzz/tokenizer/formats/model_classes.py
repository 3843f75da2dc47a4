"""What transformers' class for a model adds to a bare vocabulary: its markers, and the tokens around a text.

`vocab.txt` and `vocab.json` with `merges.txt` hold neither, so their readers take them from here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokfuzz.tokenizer.files import Marker, Tokenizer, distinct_markers, make_marker
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.configs import Configs
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON, finish_json, write_document


def class_of(configs: Configs) -> str:
    """The class's name, or else the model's type, as in `roberta` or `gptneox`. It is empty if there is neither."""
    named = configs.settings.get("tokenizer_class") or configs.model.get("tokenizer_class")
    name = str(named or configs.model.get("model_type") or "")
    return name.partition("Tokenizer")[0].lower().replace("_", "").replace("-", "")


def named_tokens(configs: Configs, usual: Mapping[str, str], vocab: Mapping[str, int]) -> dict[str, str]:
    return {role: text for role, text in usual.items() if text in vocab} | configs.named_tokens


def markers_of(configs: Configs, named: Mapping[str, str], vocab: Mapping[str, int]) -> tuple[Marker, ...]:
    listed = configs.settings.get("additional_special_tokens") or ()
    texts = [text for text in (*named.values(), *listed) if isinstance(text, str) and text in vocab]
    return distinct_markers([*configs.markers, *(make_marker(text, vocab[text], True) for text in texts)])


def _ids_of(texts: Sequence[str], markers: Sequence[Marker]) -> dict[str, int]:
    ids = {marker.text: marker.id for marker in markers}
    if missing := [text for text in texts if text not in ids]:
        raise ValueError(f"it lacks the token {missing[0]}")
    return ids


def roberta_processing(first: str, last: str, markers: Sequence[Marker], configs: Configs) -> dict[str, Any]:
    ids = _ids_of([first, last], markers)
    return {
        "type": "RobertaProcessing",
        "sep": [last, ids[last]],
        "cls": [first, ids[first]],
        "trim_offsets": bool(configs.settings.get("trim_offsets", True)),
        "add_prefix_space": bool(configs.settings.get("add_prefix_space")),
    }


def template(single: Sequence[str], second: Sequence[str], markers: Sequence[Marker]) -> dict[str, Any]:
    """A post-processor. `second` follows `single` in a pair, with type id 1. `A` and `B` stand for the texts."""
    inserted = [text for text in (*single, *second) if text not in ("A", "B")]
    ids = _ids_of(inserted, markers)

    def pieces(texts: Sequence[str], type_id: int) -> list[dict[str, Any]]:
        return [
            {"SpecialToken" if t in inserted else "Sequence": {"id": t, "type_id": type_id}} for t in texts
        ]

    return {
        "type": "TemplateProcessing",
        "single": pieces(single, 0),
        "pair": pieces(single, 0) + pieces(second, 1),
        "special_tokens": {text: {"id": text, "ids": [ids[text]], "tokens": [text]} for text in inserted},
    }


def finish_rebuilt(
    draft: Tokenizer, document: doc.Document, configs: Configs, strips_before_mask: bool
) -> Tokenizer:
    """Gives the markers their configured flags, and writes the document as the snapshot's conversion."""
    declared = configs.settings.get("added_tokens_decoder") or {}
    for token in doc.added_tokens(document):
        is_mask = token["content"] == (draft.named_tokens or {}).get("mask_token")
        usual = {"normalized": not token["special"], "lstrip": strips_before_mask and is_mask}
        flags = declared.get(str(token["id"]), usual)
        token.update({flag: bool(flags.get(flag)) for flag in (*doc.STRIPPING_FLAGS, "normalized")})
    draft = replace(draft, json_file=CONVERTED_JSON)
    write_document((draft.folder / CONVERTED_JSON).parent, document, draft)
    return finish_json(draft, document)

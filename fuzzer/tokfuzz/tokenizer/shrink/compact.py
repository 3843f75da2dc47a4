"""A shrunk tokenizer as a little plain data, and the few lines that rebuild it in a stand-alone script."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import Any, TypeVar

from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.byte_level import ALPHABET
from tokfuzz.tokenizer.formats.document import document_of, is_byte_level, vocab_of
from tokfuzz.tokenizer.formats.ranks import read_ranks
from tokfuzz.tokenizer.shrink.subsets import FILLER

T = TypeVar("T")


def compact_form(tokenizer: Tokenizer, *, as_json: bool = False) -> dict[str, Any]:
    """JSON-safe data. Single bytes that it does not list take the lowest free ids, in order of value.

    - format `ranks`: `tokens` (bytes as Latin-1 text, to ids), `pattern`, `specials` (every marker's id),
      `not_special` (the markers that skipping keeps) and `missing_bytes`
    - format `json`: `document`, `byte_level` (whether single bytes were left out), `missing_bytes`, and
      `fill_to` (the ids below it that are still free hold a filler)

    `as_json` describes the conversion of a rank file.
    """
    if tokenizer.rank_file and not as_json:
        ranks = read_ranks(tokenizer.folder / tokenizer.rank_file)
        specials = {marker.text: marker.id for marker in tokenizer.markers}
        singles = [bytes([byte]) for byte in range(256)]
        implied = _implied(ranks, singles, specials.values())
        return {
            "format": "ranks",
            "tokens": {
                token.decode("latin-1"): rank for token, rank in ranks.items() if token not in implied
            },
            "pattern": tokenizer.pattern,
            "specials": specials,
            "not_special": [marker.text for marker in tokenizer.markers if not marker.special],
            "missing_bytes": [token[0] for token in singles if token not in ranks],
        }
    document = document_of(tokenizer)
    model, vocab = document["model"], vocab_of(document)
    byte_level = is_byte_level(document) and isinstance(model["vocab"], dict)
    left_out = _implied(vocab, ALPHABET, ()) if byte_level else set()
    fillers = {token for token, number in vocab.items() if token == FILLER.format(number)}
    if isinstance(model["vocab"], dict):
        model["vocab"] = {t: number for t, number in vocab.items() if t not in left_out and t not in fillers}
    elif fillers:
        model["vocab"] = {
            t: [number, score] for number, (t, score) in enumerate(model["vocab"]) if t not in fillers
        }
    document["model"] = {key: value for key, value in model.items() if value is not None}
    return {
        "format": "json",
        "document": document,
        "byte_level": byte_level,
        "missing_bytes": [byte for byte in range(256) if byte_level and ALPHABET[byte] not in vocab],
        "fill_to": len(vocab) if fillers else 0,
    }


def _implied(ids: Mapping[T, int], singles: Collection[T], others: Collection[int]) -> set[T]:
    """The largest set of single bytes that a compact form can leave out, because their ids can be worked out
    again.

    That requires ids that rise with the byte's value, and that lie below the first unused id.
    """
    taken = {*ids.values(), *others}
    hole = next(number for number in count() if number not in taken)
    chains: list[list[T]] = [[]]
    for token in singles:
        if ids.get(token, hole) < hole:
            below = (chain for chain in chains if not chain or ids[chain[-1]] < ids[token])
            chains.append([*max(below, key=len), token])
    return set(max(chains, key=len))


def rebuilding_code(form: Mapping[str, Any]) -> str:
    """Python that needs no import, and defines `ranks`, `pattern` and `specials`, or `document`.

    The tokenizer's text appears in it only as ASCII literals.
    """
    wanted = f" and b not in {form['missing_bytes']!a}" if form["missing_bytes"] else ""
    if form["format"] == "ranks":
        ranks = {token.encode("latin-1"): rank for token, rank in form["tokens"].items()}
        lines = [f"pattern = {form['pattern']!a}", f"specials = {form['specials']!a}"]
        if (
            not wanted
            and all(len(t) > 1 for t in ranks)
            and min([256, *ranks.values(), *form["specials"].values()]) == 256
        ):
            return "\n".join([*lines, f"ranks = {{bytes([b]): b for b in range(256)}} | {ranks!a}", ""])
        lines += [
            f"ranks = {ranks!a}",
            "taken = {*ranks.values(), *specials.values()}",
            f"singles = [bytes([b]) for b in range(256) if bytes([b]) not in ranks{wanted}]",
            "ranks |= zip(singles, (i for i in range(2**22) if i not in taken))",
        ]
        return "\n".join([*lines, ""])
    lines = [f"document = {form['document']!a}"]
    if form["byte_level"] or form["fill_to"]:
        lines.append('vocab = document["model"]["vocab"]')
    if form["byte_level"]:
        lines += [
            "hidden = [*range(33), *range(127, 161), 173]",
            "alphabet = [chr(256 + hidden.index(b) if b in hidden else b) for b in range(256)]",
            f"singles = [c for b, c in enumerate(alphabet) if c not in vocab{wanted}]",
            "taken = set(vocab.values())",
            "vocab |= zip(singles, (i for i in range(2**22) if i not in taken))",
        ]
    filler, size = f"{FILLER!a}.format(i)", form["fill_to"]
    if size and any(isinstance(entry, list) for entry in form["document"]["model"]["vocab"].values()):
        lines += [
            "pieces = {i: [piece, score] for piece, (i, score) in vocab.items()}",
            f'document["model"]["vocab"] = [pieces.get(i, [{filler}, 0.0]) for i in range({size})]',
        ]
    elif size:
        lines.append(f"vocab |= {{{filler}: i for i in set(range({size})) - set(vocab.values())}}")
    return "\n".join([*lines, ""])

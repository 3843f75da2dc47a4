"""Planted slips in what a library is built from. Each takes a source and returns a library.

A slip replaces parts of the source and changes none in place. It raises NotImplementedError if the files lack
the thing that it is about.
"""

import re
import unicodedata

from .libraries import Library, library_of

# The pattern that the ByteLevel pre-tokenizer has built in.
BYTE_LEVEL_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def require(condition: object) -> None:
    if not condition:
        raise NotImplementedError("the planted fault does not apply to these files")


def unchanged(source: dict) -> Library:
    return library_of(source)


def pattern(source: dict, old: str, new: str) -> Library:
    if "ranks" in source:
        require(source["pattern"] == old)
        return library_of(source | {"pattern": new})
    given = source["pre_tokenizer"].get("pretokenizers", [source["pre_tokenizer"]])
    split = {"type": "Split", "pattern": {"Regex": new}, "behavior": "Isolated", "invert": False}
    steps = []
    for step in given:
        if step["type"] == "ByteLevel" and step.get("use_regex", True) and old == BYTE_LEVEL_PATTERN:
            steps += [split, step | {"use_regex": False}]
        else:
            steps.append(split if step.get("pattern") == {"Regex": old} else step)
    require(split in steps)
    return library_of(source | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}})


def setting(source: dict, part: str, key: str, value: object) -> Library:
    """One field of the normalizer, the model or the decoder has another value."""
    require(source.get(part))
    return library_of(source | {part: source[part] | {key: value}})


def no_normalizer(source: dict) -> Library:
    require(source.get("normalizer"))
    return library_of(source | {"normalizer": None})


def in_form(form: str, text: str) -> str:
    return text.lower() if form == "lower" else "" if form == "removed" else unicodedata.normalize(form, text)


def _block(first: int, size: int) -> re.Pattern:
    return re.compile(f"([\\U{first:08x}-\\U{first + size - 1:08x}]+)")


def block_normalized(source: dict, form: str, first: int, size: int) -> Library:
    """A block of code points is normalized, though the tokenizer does not ask for that."""
    library, block = library_of(source), _block(first, size)
    encode = library.encode
    library.encode = lambda text, markers=True: encode(
        block.sub(lambda m: in_form(form, m[0]), text), markers
    )
    return library


def block_not_normalized(source: dict, first: int, size: int) -> Library:
    """The normalizer's table lacks a block of code points."""
    require(source.get("normalizer"))
    library, block = library_of(source), _block(first, size)
    right, normalize = library.encode, library.tokenizer.normalizer.normalize_str
    raw = no_normalizer(source)

    def encode(text, markers=True):
        if not block.search(text):
            return right(text, markers)
        ids = []
        for place, part in enumerate(library.marker_regex.split(text) if markers else [text]):
            if place % 2:
                ids.append(library.markers[part])
            else:
                pieces = block.split(part)
                pieces[::2] = map(normalize, pieces[::2])
                ids += raw.encode("".join(pieces), False)
        return ids

    library.encode = encode
    return library


def marker_flag(source: dict, marker: str, flag: str) -> Library:
    """One flag of one added token is turned round."""
    tokens = source["added_tokens"]
    require(any(token["content"] == marker for token in tokens))
    tokens = [
        token | {flag: not token.get(flag)} if token["content"] == marker else token for token in tokens
    ]
    library = library_of(source | {"added_tokens": tokens})
    if "ranks" in source and flag != "special":  # tiktoken has no such flags, so they are applied here.
        spelled, encode = re.escape(marker), library.encode
        swallowed = re.compile({"lstrip": rf"(?<!\s)\s+{spelled}", "rstrip": rf"{spelled}\s+"}[flag])
        library.encode = lambda text, markers=True: encode(
            swallowed.sub(lambda _: marker, text) if markers and marker in text else text, markers
        )
    return library


def _as_ranks(source: dict, ranks: dict[bytes, int]) -> Library:
    """Encodes by other ranks, and gives the tokens their right ids. The ranks must be twice the ids, or odd."""
    library = library_of(source)
    doubled = [token | {"id": 2 * token["id"]} for token in source["added_tokens"]]
    encode = library_of(source | {"ranks": ranks, "added_tokens": doubled}).encode
    moved = {rank: source["ranks"][token] for token, rank in ranks.items() if rank % 2}
    library.encode = lambda text, markers=True: [moved.get(rank, rank // 2) for rank in encode(text, markers)]
    return library


def merge_moved(source: dict, token: str, factor: float | None) -> Library:
    """The rank of the merge that makes a token is multiplied by the factor. Without one, the merge is lost.

    The token is spelled as in its file, or in Latin-1 for a rank file.
    """
    if "ranks" in source:
        spelled = token.encode("latin-1")
        require(spelled in source["ranks"])
        ranks = {each: 2 * rank for each, rank in source["ranks"].items() if each != spelled}
        if factor is not None:
            ranks[spelled] = 2 * int(source["ranks"][spelled] * factor) + 1
        return _as_ranks(source, ranks)
    merges = list(source["model"].get("merges", ()))
    made = ["".join(merge).replace(" ", "") for merge in merges]
    require(token in made)
    merge = merges.pop(made.index(token))
    if factor is not None:
        merges.insert(int(made.index(token) * factor), merge)
    return setting(source, "model", "merges", merges)


def score_scaled(source: dict, token: str, factor: float) -> Library:
    """One piece of a Unigram model has a wrong score."""
    require(source["model"].get("unk_id") is not None)
    pieces = [
        [piece, score * factor if piece == token else score] for piece, score in source["model"]["vocab"]
    ]
    return setting(source, "model", "vocab", pieces)

"""Reads a tokenizer's files, in whichever format, and builds its snapshot."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import TokenizerRef
from tokfuzz.tokenizer.convert import CONVERTED_JSON, byte_level_document, ranks_to_document, write_document
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats import sentencepiece_model as spm
from tokfuzz.tokenizer.formats.blocks import max_length_of, padding_as_mutation
from tokfuzz.tokenizer.formats.byte_level import ALPHABET
from tokfuzz.tokenizer.formats.configs import Configs, make_marker, read_configs, read_object
from tokfuzz.tokenizer.formats.document import (
    Document,
    check_document,
    is_byte_level,
    keeps_text,
    markers_of,
    pattern_of,
    piece_bytes,
    read_document,
    tokens_of,
    write_json,
)
from tokfuzz.tokenizer.formats.fairseq import RENUMBERED_MODEL, uses_xlm_r_ids, xlm_r_splice
from tokfuzz.tokenizer.formats.families import (
    FAMILIES,
    GPT2_PATTERN,
    QWEN_PATTERN,
    Family,
    family_named,
    family_of_config,
    family_of_hash,
)
from tokfuzz.tokenizer.formats.patterns import covers_all_text, for_oniguruma, pattern_in_modules
from tokfuzz.tokenizer.formats.ranks import read_ranks, write_ranks
from tokfuzz.tokenizer.formats.tekken import read_tekken
from tokfuzz.tokenizer.snapshot import write_manifest
from tokfuzz.tokenizer.sources import (
    JSON_FILE,
    MERGES_FILE,
    RANK_FILE,
    SENTENCEPIECE_FILES,
    TEKKEN_FILE,
    VOCAB_FILE,
    Files,
)
from tokfuzz.tokenizer.tokens import missing_bytes, write_table
from tokfuzz.user_files import read_text

_MAX_GAP_BEFORE_MARKERS = 256
"""Makers leave a few ids free after the ranks. A wider gap means that lines are missing."""
_GPT2_CLASSES = ("GPT2", "Roberta", "Bart", "GPTNeoX", "CodeGen", "Longformer", "Whisper", "None")


def build_snapshot(folder: Path, files: Files, ref: TokenizerRef) -> None:
    configs = read_configs(files)
    for name, path in files.items():
        if name in SENTENCEPIECE_FILES or name.endswith(".py"):
            shutil.copyfile(path, folder / name)
        else:
            (folder / name).write_bytes(read_text(path).encode())  # Libraries refuse a byte order mark.
    family = family_of_config(configs.model, configs.settings)
    draft = Tokenizer(
        ref,
        folder,
        "json",
        size=0,
        family=family.name if family else None,
        chat_template=configs.chat_template,
        named_tokens=configs.named_tokens,
    )
    tokenizer = _read(draft, files, configs)
    write_manifest(replace(tokenizer, ref=replace(ref, format=tokenizer.format)))


def _read(draft: Tokenizer, files: Files, configs: Configs) -> Tokenizer:
    if RANK_FILE in files and (tokenizer := _read_ranks(draft, files, configs)):
        return tokenizer
    if VOCAB_FILE in files and not files.keys() & {JSON_FILE, TEKKEN_FILE, *SENTENCEPIECE_FILES}:
        return _read_vocab_and_merges(draft, files, configs)
    if draft.ref.pattern is not None:
        raise TokfuzzError(
            f"--pattern is for rank files; the files of {draft.ref.name} say how text is split"
        )
    if JSON_FILE in files:
        return finish_json(*_read_own_json(draft, files[JSON_FILE]))
    if TEKKEN_FILE in files:
        return _read_tekken(draft, files[TEKKEN_FILE])
    return _read_sentencepiece(draft, files, configs)


def _read_own_json(draft: Tokenizer, path: Path) -> tuple[Tokenizer, Document]:
    document = read_document(path)
    if padding := padding_as_mutation(document):
        document["padding"] = None
        write_json(draft.folder / JSON_FILE, document)
    return replace(
        draft, json_file=JSON_FILE, max_length=max_length_of(document), own_padding=padding
    ), document


def finish_json(draft: Tokenizer, document: Document) -> Tokenizer:
    """Fill in what the document says, and write the table of tokens."""
    tokens, markers = tokens_of(document), markers_of(document)
    by_bytes = is_byte_level(document) or document["model"].get("byte_fallback")
    missing = missing_bytes(tokens.values()) if by_bytes else b""
    return replace(
        draft,
        format="json",
        size=write_table(draft.folder, tokens, markers, missing),
        markers=markers,
        pattern=pattern_of(document),
        lossless=keeps_text(document) and not missing,
    )


def finish_ranks(draft: Tokenizer, ranks: Mapping[bytes, int], own: Document | None = None) -> Tokenizer:
    """Write the table of tokens and, unless the model has its `own` tokenizer.json, our conversion."""
    assert draft.pattern is not None
    covered = covers_all_text(draft.pattern)
    document = own or ranks_to_document(ranks, draft.pattern, draft.markers, drops_text=not covered)
    if own is None:
        write_document(
            (draft.folder / CONVERTED_JSON).parent, document, draft.named_tokens, draft.chat_template
        )
    missing = missing_bytes(ranks)
    return replace(
        draft,
        size=write_table(
            draft.folder, {rank: token for token, rank in ranks.items()}, draft.markers, missing
        ),
        json_file=JSON_FILE if own else CONVERTED_JSON,
        lossless=covered and keeps_text(document) and not missing,
    )


def _given_pattern(ref: TokenizerRef) -> str | None:
    if ref.pattern is None:
        return None
    if family := family_named(ref.pattern):
        return family.pattern
    if not ref.pattern or ref.pattern.replace("-", "_").replace(".", "_").isidentifier():
        raise TokfuzzError(f"--pattern {ref.pattern!r} is neither a regex nor one of {', '.join(FAMILIES)}")
    return ref.pattern


def _read_ranks(draft: Tokenizer, files: Files, configs: Configs) -> Tokenizer | None:
    """None if the pattern is unknown and a tokenizer.json can stand in."""
    path = files[RANK_FILE]
    ranks = read_ranks(path)
    family = FAMILIES.get(draft.family or "") or family_of_hash(draft.ref.hashes[RANK_FILE])
    asked = family_named(draft.ref.pattern or "")
    if asked and asked.rank_count == len(ranks) and not draft.family:
        family = asked
    pattern = (
        _given_pattern(draft.ref)
        or pattern_in_modules(module for name, module in files.items() if name.endswith(".py"))
        or (family.pattern if family else None)
    )
    if pattern is None and JSON_FILE in files:
        return None
    if pattern is None:
        raise TokfuzzError(
            f"the split pattern of {path} is unknown, and a rank file does not hold one; "
            f"give --pattern a regex or one of {', '.join(FAMILIES)}"
        )
    if (draft.folder / RANK_FILE).read_bytes().count(b"\n") != len(ranks) or b"\r" in path.read_bytes():
        write_ranks(draft.folder / RANK_FILE, ranks)
    draft, own = _read_own_json(draft, files[JSON_FILE]) if JSON_FILE in files else (draft, None)
    markers = _rank_markers(path, ranks, (*configs.markers, *markers_of(own or {})), family)
    texts = {marker.text for marker in markers}
    usual = {role: text for role, text in family.named_tokens.items() if text in texts} if family else {}
    draft = replace(
        draft,
        format="ranks",
        family=family.name if family else None,
        pattern=pattern,
        markers=markers,
        rank_file=RANK_FILE,
        named_tokens=usual | configs.named_tokens,
    )
    return finish_ranks(draft, ranks, own)


def _rank_markers(
    path: Path, ranks: Mapping[bytes, int], configured: tuple[Marker, ...], family: Family | None
) -> tuple[Marker, ...]:
    taken = set(ranks.values())
    end = max(taken) + 1
    slots = family.slots(end) if family else {}
    lowest = min((marker.id for marker in configured), default=end)
    shifted = bool(family and end < family.rank_count <= lowest)
    if shifted or lowest > end + _MAX_GAP_BEFORE_MARKERS:
        raise TokfuzzError(
            f"the rank file {path} is truncated: it ends at id {end - 1}, "
            f"and the configured special tokens start at {lowest}"
        )
    if clash := next((marker for marker in configured if marker.id in taken), None):
        raise TokfuzzError(f"the special token {clash.text!r} has id {clash.id}, which is a rank in {path}")
    # Kimi skips only what its config flags, and the slots that it leaves unnamed have no flag.
    filled = [
        make_marker(t, i, not t.startswith("<|reserved_token_")) for i, t in slots.items() if i not in taken
    ]
    return _distinct([*configured, *filled])


def _distinct(markers: Iterable[Marker]) -> tuple[Marker, ...]:
    """By id. The first to claim an id or a text keeps it."""
    by_id: dict[int, Marker] = {}
    texts = set()
    for marker in markers:
        if marker.id not in by_id and marker.text not in texts:
            by_id[marker.id] = marker
            texts.add(marker.text)
    return tuple(by_id[number] for number in sorted(by_id))


def _read_vocab_and_merges(draft: Tokenizer, files: Files, configs: Configs) -> Tokenizer:
    vocab = read_object(files[VOCAB_FILE])
    lines = (line.rstrip("\r") for line in read_text(files[MERGES_FILE]).split("\n"))
    merges = [line for line in lines if line.strip() and not line.startswith("#version")]
    class_name = str(configs.settings.get("tokenizer_class"))
    qwen = class_name.startswith("Qwen2")
    usual = QWEN_PATTERN if qwen else GPT2_PATTERN if class_name.startswith(_GPT2_CLASSES) else None
    pattern = _given_pattern(draft.ref) or usual
    where = f"{files[VOCAB_FILE]} with {MERGES_FILE}"
    if pattern is None:
        raise TokfuzzError(f"the split pattern of {where} is unknown; give it with --pattern")
    covers_all_text(pattern)
    end_of_text = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
    named = configs.named_tokens or (end_of_text if "<|endoftext|>" in vocab else {})
    try:
        implied = [make_marker(text, vocab[text], True) for text in named.values() if text in vocab]
        markers = _distinct([*configs.markers, *implied])
        document = byte_level_document(vocab, merges, for_oniguruma(pattern), markers)
        check_document(document)
    except (TypeError, ValueError) as error:
        raise TokfuzzError(f"{where} is truncated or malformed: {error}") from error
    if ALPHABET[ord(" ")] not in vocab or any(merge.endswith("</w>") for merge in merges[:100]):
        raise TokfuzzError(f"{where} is not byte-level BPE; save it as a tokenizer.json first")
    if len(vocab) - len(merges) > len(vocab) // 10 + 2 * len(ALPHABET) + len(markers):
        raise TokfuzzError(f"{files[MERGES_FILE]} is truncated: {len(merges)} merges for {len(vocab)} tokens")
    if qwen:
        document["normalizer"] = {"type": "NFC"}
    if configs.settings.get("add_prefix_space") and pattern == GPT2_PATTERN:
        document["pre_tokenizer"]["add_prefix_space"] = True
    write_document((draft.folder / CONVERTED_JSON).parent, document, named, draft.chat_template)
    return finish_json(replace(draft, json_file=CONVERTED_JSON, named_tokens=named), document)


def _usual_names(draft: Tokenizer, markers: Iterable[Marker]) -> dict[str, str]:
    roles = {"<s>": "bos_token", "</s>": "eos_token", "<unk>": "unk_token", "<pad>": "pad_token"}
    return {roles[m.text]: m.text for m in markers if m.text in roles} | (draft.named_tokens or {})


def _read_tekken(draft: Tokenizer, path: Path) -> Tokenizer:
    tekken = read_tekken(path)
    rank_file = Path(CONVERTED_JSON).with_name(RANK_FILE)
    (draft.folder / rank_file).parent.mkdir()
    write_ranks(draft.folder / rank_file, tekken.ranks)
    draft = replace(
        draft,
        format="tekken",
        pattern=tekken.pattern,
        markers=tekken.markers,
        rank_file=rank_file.as_posix(),
        model_file=TEKKEN_FILE,
        named_tokens=_usual_names(draft, tekken.markers),
    )
    return finish_ranks(draft, tekken.ranks)


def _read_sentencepiece(draft: Tokenizer, files: Files, configs: Configs) -> Tokenizer:
    name = next(name for name in SENTENCEPIECE_FILES if name in files)
    pieces = spm.read_pieces(files[name])
    if uses_xlm_r_ids(configs, pieces):
        original, name = files[name].read_bytes(), RENUMBERED_MODEL
        splice, renumbered = xlm_r_splice(original), draft.folder / name
        renumbered.parent.mkdir()
        renumbered.write_bytes(splice.head + original[splice.skipped :] + splice.tail)
        pieces = spm.read_pieces(renumbered)
    markers = tuple(
        make_marker(piece.text, number, piece.type != spm.USER_DEFINED)
        for number, piece in enumerate(pieces)
        if piece.text and piece.type in (spm.UNKNOWN, spm.CONTROL, spm.USER_DEFINED)
    )
    tokens = {number: piece_bytes(piece.text, piece.type == spm.BYTE) for number, piece in enumerate(pieces)}
    return replace(
        draft,
        format="sentencepiece",
        size=write_table(draft.folder, tokens, markers, b""),
        markers=markers,
        model_file=name,
        named_tokens=_usual_names(draft, markers),
    )

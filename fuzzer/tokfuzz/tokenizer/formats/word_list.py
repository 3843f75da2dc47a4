"""Reads `vocab.txt`, the WordPiece vocabulary of BERT, by converting it to a `tokenizer.json`."""

from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats import model_classes
from tokfuzz.tokenizer.formats.base import Format, PathsByName
from tokfuzz.tokenizer.formats.configs import Configs
from tokfuzz.tokenizer.formats.document import added_token, check_document
from tokfuzz.user_files import read_text

WORD_LIST_FILE = "vocab.txt"
_BERT_NAMES = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
_MPNET_NAMES = _BERT_NAMES | {
    "cls_token": "<s>",
    "sep_token": "</s>",
    "pad_token": "<pad>",
    "mask_token": "<mask>",
}
_BERT_CLASSES = frozenset(
    {
        "",
        "bert",
        "distilbert",
        "electra",
        "mobilebert",
        "squeezebert",
        "convbert",
        "layoutlm",
        "lxmert",
        "ernie",
    }
    | {"megatronbert", "dpr", "dprquestionencoder", "dprcontextencoder", "dprreader", "mpnet"}
)
"""Other models also have a `vocab.txt`, but split text in their own ways."""


def read_words(path: Path) -> dict[str, int]:
    """A token's id is the number of its line, so a blank line takes up an id."""
    lines = (line.removesuffix("\r") for line in read_text(path).split("\n"))
    return {token: number for number, token in enumerate(lines) if token}


def _recognizes(path: Path, head: bytes) -> bool:
    return path.suffix == ".txt" and b"[UNK]" in head.split()


def _read(draft: Tokenizer, files: PathsByName, configs: Configs) -> Tokenizer:
    path, settings, name = files[WORD_LIST_FILE], configs.settings, model_classes.class_of(configs)
    if name not in _BERT_CLASSES or settings.get("never_split") or settings.get("do_basic_tokenize") is False:
        raise TokfuzzError(
            f"the configs beside {path} do not describe BERT's tokenizer; save it as a tokenizer.json first"
        )
    vocab, is_mpnet = read_words(path), name == "mpnet"
    named = model_classes.named_tokens(configs, _MPNET_NAMES if is_mpnet else _BERT_NAMES, vocab)
    unknown, first, last = ((_BERT_NAMES | named)[f"{role}_token"] for role in ("unk", "cls", "sep"))
    try:
        if unknown not in vocab:
            raise ValueError(f"it lacks the token {unknown}")
        markers = model_classes.markers_of(configs, named, vocab)
        if is_mpnet:
            post_processor = model_classes.roberta_processing(first, last, markers, configs)
        else:
            post_processor = model_classes.template([first, "A", last], ["B", last], markers)
        document = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [added_token(marker) for marker in markers],
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": bool(settings.get("tokenize_chinese_chars", True)),
                "strip_accents": settings.get("strip_accents"),
                "lowercase": bool(settings.get("do_lower_case", True)),
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": post_processor,
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
            "model": {
                "type": "WordPiece",
                "unk_token": unknown,
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": vocab,
            },
        }
        check_document(document)
    except (TypeError, ValueError) as error:
        raise TokfuzzError(f"{path} is truncated, or is no WordPiece vocabulary: {error}") from error
    return model_classes.finish_rebuilt(replace(draft, named_tokens=named), document, configs, is_mpnet)


FORMAT = Format((WORD_LIST_FILE,), _read, _recognizes)

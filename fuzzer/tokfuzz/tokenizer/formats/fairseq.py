"""Numbers the pieces of a SentencePiece model as XLM-R does, in the order of its fairseq dictionary."""

from typing import NamedTuple

from tokfuzz.tokenizer.formats import sentencepiece_proto as spm
from tokfuzz.tokenizer.formats.configs import Configs

RENUMBERED_MODEL = "converted/sentencepiece.model"
_MODEL_TYPES = ("xlm-roberta", "xlm-roberta-xl", "xmod")
_FIRST_IN_THE_FILE = ("<unk>", "<s>", "</s>")
_FIRST_IN_THE_MODEL = (
    ("<s>", spm.CONTROL),
    ("<pad>", spm.CONTROL),
    ("</s>", spm.CONTROL),
    ("<unk>", spm.UNKNOWN),
)


class Splice(NamedTuple):
    """The renumbered file is `head + original[skipped:] + tail`."""

    head: bytes
    skipped: int
    tail: bytes


def uses_xlm_r_ids(configs: Configs, pieces: list[spm.Piece]) -> bool:
    """Whether the model is numbered as XLM-R is. As in transformers, a named class overrides `model_type`."""
    named = configs.settings.get("tokenizer_class") or configs.model.get("tokenizer_class")
    claimed = (
        str(named).startswith("XLMRoberta") if named else configs.model.get("model_type") in _MODEL_TYPES
    )
    texts = [piece.text for piece in pieces]
    return claimed and tuple(texts[:3]) == _FIRST_IN_THE_FILE and not {"<pad>", "<mask>"}.intersection(texts)


def xlm_r_splice(model: bytes) -> Splice:
    """Four markers replace the first three, which moves each other piece up by one, and `<mask>` comes last."""
    head = b"".join(spm.piece_field(spm.Piece(*piece)) for piece in _FIRST_IN_THE_MODEL)
    # Appending to the file is enough: protobuf adds a later piece to the list, and lets later settings override.
    tail = spm.piece_field(spm.Piece("<mask>", spm.CONTROL))
    tail += spm.marker_ids_field(unk=3, bos=0, eos=2, pad=1)
    return Splice(head, spm.size_of_first_fields(model, len(_FIRST_IN_THE_FILE)), tail)

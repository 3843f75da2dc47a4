"""transformers' slow tokenizers, which are written in Python and read a model's original files.

Release 5 ignores `use_fast`. Beside the classes that never had a fast twin, it keeps BERT's slow class under another
name, and one class for any SentencePiece model.
"""

from typing import Any

import transformers

from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.transformers.adapter import operations_of

_SLOW_FILES = ("vocab.txt", "merges.txt", "*.model")


def refuse_fast(tokenizer: Any) -> None:
    if tokenizer.is_fast:
        raise NotImplementedError(
            f"this release has no slow tokenizer in place of {type(tokenizer).__name__}; "
            "try transformers==4.57.6"
        )


@adapter("transformers")
def load(files: Files) -> Operations:
    if files.format == "ranks" or not any(map(files.has_file, _SLOW_FILES)):
        raise NotImplementedError("needs vocab.txt, vocab.json with merges.txt, or a SentencePiece model")
    if hasattr(transformers, "BertTokenizerLegacy") and files.has_file("vocab.txt"):
        tokenizer = transformers.BertTokenizerLegacy.from_pretrained(files.folder)
    elif hasattr(transformers, "SentencePieceBackend") and files.format == "sentencepiece":
        tokenizer = transformers.SentencePieceBackend(vocab_file=files.model_file, **files.named_tokens)
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            files.folder,
            use_fast=False,
            trust_remote_code=files.options["trust_remote_code"],
            local_files_only=True,
        )
    refuse_fast(tokenizer)
    return operations_of(tokenizer, files)

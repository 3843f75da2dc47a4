"""The truncation and padding blocks of a `tokenizer.json`.

They are left over from whoever last saved the file. transformers and vLLM ignore them, and so does our reference.
A backend that truncates differs only on long texts, which makes an ordinary finding. One that pads differs on
every text, which would hide all its other bugs, so the padding block is moved out of the snapshot into a variant.
"""

from tokfuzz.model.finding import Mutation
from tokfuzz.tokenizer.formats.document import Document


def max_length_of(document: Document) -> int | None:
    block = document.get("truncation")
    length = block.get("max_length") if isinstance(block, dict) else None
    return length if type(length) is int else None


def padding_as_mutation(document: Document) -> Mutation | None:
    """The change that puts the padding block back. None unless the block pads a single text."""
    block = document.get("padding")
    if not isinstance(block, dict):
        return None
    strategy = block.get("strategy")
    fixed = isinstance(strategy, dict)
    length = strategy.get("Fixed") if isinstance(strategy, dict) else block.get("pad_to_multiple_of")
    if type(length) is not int or length < 2:
        return None
    direction = "Left" if block.get("direction") == "Left" else "Right"
    target = f"{length} tokens" if fixed else f"a multiple of {length}"
    arguments = {"length": length, "fixed": fixed, "direction": direction}
    return Mutation("padding", arguments, f"the file's own padding block (to {target}, {direction.lower()})")

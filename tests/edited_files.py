"""Copies of a real tokenizer's folder with one edit each."""

import json
import shutil

from tokfuzz.tokenizer.load import load_tokenizer

CONFIG = "tokenizer_config.json"


def edited(tokenizer, folder, edit=None, file="tokenizer.json"):
    """A copy of the tokenizer.json and its configs. `edit` changes the parsed contents of `file` in place."""
    folder.mkdir(exist_ok=True)
    for name in ("tokenizer.json", CONFIG):
        if (tokenizer.folder / name).exists():
            shutil.copy(tokenizer.folder / name, folder)
    if edit:
        data = json.loads((folder / file).read_bytes())
        edit(data)
        (folder / file).write_text(json.dumps(data))
    return load_tokenizer(str(folder))


def setting(*path, to):
    """The edit that puts a value at a path of keys and indexes."""

    def edit(data):
        for key in path[:-1]:
            data = data[key]
        data[path[-1]] = to

    return edit


def swap_ids(one, other):
    def edit(document):
        vocab = document["model"]["vocab"]
        vocab[one], vocab[other] = vocab[other], vocab[one]

    return edit


def drop_merge(merge):
    return lambda document: document["model"]["merges"].remove(merge)


def demote_merge(merge):
    def edit(document):
        document["model"]["merges"].remove(merge)
        document["model"]["merges"].append(merge)

    return edit


def drop_last_token(document):
    del document["model"]["vocab"][document["model"]["merges"].pop().replace(" ", "")]


def add_token(content):
    def edit(document):
        added = document["added_tokens"]
        added.append(added[0] | {"id": len(document["model"]["vocab"]), "content": content})

    return edit


def in_template(old, new):
    def edit(config):
        assert old in config["chat_template"]
        config["chat_template"] = config["chat_template"].replace(old, new, 1)

    return edit


def _own_pattern(document):
    pattern = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}{1,4}| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    steps = document["pre_tokenizer"]["pretokenizers"]
    steps[1]["use_regex"] = False
    steps.insert(1, {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False})


def _without_digits(document):
    del document["pre_tokenizer"]["pretokenizers"][0]


def _rename_token(document):
    vocab = document["model"]["vocab"]
    vocab["zebrafish"] = vocab.pop("zebra")


_TRUNCATION = {"direction": "Right", "max_length": 16, "strategy": "LongestFirst", "stride": 0}
_PADDING = {"strategy": {"Fixed": 8}, "direction": "Left", "pad_to_multiple_of": None}
_PADDING |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "<|endoftext|>"}
_STEP = ("pre_tokenizer", "pretokenizers")

SINGLE_EDITS = {
    # name: the vocabulary, the edit, the part that differs, and words that the report must hold
    "swapped ids": ("smollm2", swap_ids("Ġcat", "Ġdog"), "tokens", '" cat"'),
    "dropped token": ("smollm2", drop_last_token, "tokens", "only A has 1 token, with 1 merge"),
    "dropped merge": ("smollm2", drop_merge("Ġt he"), "merges", '" t" + "he"'),
    "moved merge": ("smollm2", demote_merge("e r"), "merges", "1 merge has another priority"),
    "added token": ("smollm2", add_token("<tool_call>"), "added_tokens", "<tool_call>"),
    "special": ("smollm2", setting("added_tokens", 1, "special", to=False), "added_tokens", "special"),
    "lstrip": ("smollm2", setting("added_tokens", 2, "lstrip", to=True), "added_tokens", "lstrip"),
    "rstrip": ("smollm2", setting("added_tokens", 2, "rstrip", to=True), "added_tokens", "<|im_end|>"),
    "single word": ("bert", setting("added_tokens", 1, "single_word", to=True), "added_tokens", "[UNK]"),
    "normalized": ("bert", setting("added_tokens", 2, "normalized", to=True), "added_tokens", "normalized"),
    "NFC": ("smollm2", setting("normalizer", to={"type": "NFC"}), "normalizer", "only B has NFC"),
    "digits": ("smollm2", _without_digits, "pre_tokenizer", "only A has Digits"),
    "prefix space": ("smollm2", setting(*_STEP, 1, "add_prefix_space", to=True), "pre_tokenizer", "Prefix"),
    "pattern": ("smollm2", _own_pattern, "pre_tokenizer", r"\p{L}{1,4}"),
    "unknown token": ("smollm2", setting("model", "unk_token", to="<|endoftext|>"), "model", "unk_token"),
    "no decoder": ("smollm2", setting("decoder", to=None), "decoder", "ByteLevel"),
    "truncation": ("smollm2", setting("truncation", to=_TRUNCATION), "truncation", "max_length"),
    "padding": ("smollm2", setting("padding", to=_PADDING), "padding", "Left"),
    "offsets": ("gpt2", setting("post_processor", "trim_offsets", to=True), "post_processor", "TrimOffsets"),
    "renamed token": ("bert", _rename_token, "tokens", "zebrafish"),
    "lower case": ("bert", setting("normalizer", "strip_accents", to=False), "normalizer", "strip_accents"),
    "subword prefix": ("bert", setting("model", "continuing_subword_prefix", to="@@"), "model", "@@"),
    "word length": ("bert", setting("model", "max_input_chars_per_word", to=300), "model", "300"),
    "no post-processor": ("bert", setting("post_processor", to=None), "post_processor", "[CLS]=101"),
    "clean-up": ("bert", setting("decoder", "cleanup", to=False), "decoder", "cleanup"),
    "score": ("t5", setting("model", "vocab", 8, 1, to=-30.0), "scores", "▁the"),
    "unknown id": ("t5", setting("model", "unk_id", to=0), "model", "<pad>"),
}


def model_with(template, tokenizer, folder):
    """A folder with the tokenizer's tokenizer.json and this chat template."""
    folder.mkdir()
    shutil.copy(tokenizer.folder / "tokenizer.json", folder)
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return str(folder)

"""Writes a profile out as a tokenizer that a backend can load, for experiments with one difference."""

from dataclasses import replace
from pathlib import Path

from tokfuzz.tokenizer.diff.config_settings import settings_of
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.templates import RENDERED_TEMPLATES
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.document import markers_of, write_json
from tokfuzz.tokenizer.formats.tokenizer_json import JSON_FILE


def write_profile(profile: Profile, unedited: Profile, folder: Path) -> Tokenizer:
    """`profile` is the result of an edit to `unedited`."""
    # The config's copy of the added tokens would undo an edit to them, so only what it says beyond them stays.
    config = settings_of(replace(unedited, config=profile.config)) | profile.named_tokens
    templates = {name: text for name, text in profile.templates.items() if name in RENDERED_TEMPLATES}
    listed = [{"name": name, "template": text} for name, text in templates.items()]
    folder.mkdir()
    write_json(folder / JSON_FILE, profile.document)
    write_json(folder / "tokenizer_config.json", config | {"chat_template": listed or None})
    if (model_config := profile.tokenizer.folder / "config.json").exists():
        (folder / model_config.name).write_bytes(model_config.read_bytes())
    return Tokenizer(
        profile.tokenizer.ref,
        folder,
        "json",
        profile.tokenizer.size,
        markers_of(profile.document),
        json_file=JSON_FILE,
        chat_template=templates.get("default"),
        tool_use_template=templates.get("tool_use"),
        named_tokens=profile.named_tokens,
    )

"""Compares JSON data under the rule that fields may be added, but none is renamed, dropped or changed."""


def losses(released, today, path=""):
    """A sentence for each part of `released` that `today` lacks or has changed."""
    if isinstance(released, dict) and isinstance(today, dict):
        found = [f"{path}/{key} is missing" for key in released if key not in today]
        for key in filter(today.__contains__, released):
            found += losses(released[key], today[key], f"{path}/{key}")
        return found
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        pairs = enumerate(zip(released, today, strict=True))
        return [loss for index, (old, new) in pairs for loss in losses(old, new, f"{path}/{index}")]
    return [] if released == today else [f"{path} was {released!r:.200}, and is {today!r:.200}"]

"""Compares two profiles, part by part."""

from collections import Counter

from tokfuzz.tokenizer.diff.added_tokens import compare_added_tokens
from tokfuzz.tokenizer.diff.configs import compare_configs
from tokfuzz.tokenizer.diff.difference import Comparison
from tokfuzz.tokenizer.diff.merges import compare_merges
from tokfuzz.tokenizer.diff.model_settings import compare_model_settings
from tokfuzz.tokenizer.diff.pipeline import compare_pipelines
from tokfuzz.tokenizer.diff.profile import Profile
from tokfuzz.tokenizer.diff.templates import compare_templates
from tokfuzz.tokenizer.diff.vocabulary import compare_vocabularies
from tokfuzz.tokenizer.formats.document import model_type


def compare(a: Profile, b: Profile) -> Comparison:
    result = Comparison()
    compare_vocabularies(a, b, result)
    # Where both have scores, the merges only follow from those.
    if model_type(a.document) == model_type(b.document) == "BPE" and None in (a.scores, b.scores):
        compare_merges(_with_ties_as_in(a, b), _with_ties_as_in(b, a), result)
        _note_tied_scores(a, b, result)
    compare_added_tokens(a, b, result)
    compare_model_settings(a, b, result)
    compare_pipelines(a, b, result)
    compare_templates(a, b, result)
    compare_configs(a, b, result)
    for name, side, other in (("A", a, b), ("B", b, a)):
        result.not_compared += [f"In {name}, {what}" for what in side.unread if what not in other.unread]
    return result


def _with_ties_as_in(side: Profile, other: Profile) -> Profile:
    """Scores give no order to merges that tie, so those take the other side's."""
    if (scores := side.scores) is None:
        return side
    place = {pair: number for number, pair in enumerate(other.merges)}
    return side.with_model(merges=sorted(side.merges, key=lambda p: (-scores["".join(p)], place.get(p, 0))))


def _note_tied_scores(a: Profile, b: Profile, result: Comparison) -> None:
    for name, side in (("A", a), ("B", b)):
        if side.scores:
            counts = Counter(side.scores[token] for token in {"".join(pair) for pair in side.merges})
            if tied := sum(count for count in counts.values() if count > 1):
                result.not_compared.append(
                    f"The priority among {tied:,} tokens of {name} that share a score: "
                    "SentencePiece merges the leftmost first, which a list of merges cannot say."
                )

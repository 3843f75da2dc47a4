"""Compares backends on one case, outside a campaign."""

from collections.abc import Sequence

from tokfuzz.cache import Progress, silent
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import Lineup
from tokfuzz.compare.one_case import compare_case
from tokfuzz.compare.preflight import compared_with_itself
from tokfuzz.model.case import Case
from tokfuzz.output.check_view import Checked
from tokfuzz.tokenizer.hazards import hazards
from tokfuzz.triage.explain import describe_chat
from tokfuzz.triage.symptom import id_lists


def check_case(
    lineup: Lineup, case: Case, required: Sequence[str] = (), progress: Progress = silent
) -> Checked:
    """`required` are the specs that must have been compared for agreement to count as a pass."""
    with Bench(lineup) as bench:
        compared = compare_case(bench, case)
        problems = (f"{spec}: {problem}" for spec, problem in bench.problems.items())
        for warning in (*hazards(lineup.tokenizer), *problems, *compared_with_itself(bench)):
            progress(f"warning: {warning}")
    symptoms = {
        (spec, i): describe_chat(*ids, bench.tokens)
        for spec, verdicts in compared.verdicts.items()
        for i, (call, verdict) in enumerate(zip(case, verdicts, strict=True))
        if call.operation.uses_template and verdict.result != "agreed" and (ids := id_lists(call, verdict))
    }
    left_out = bench.problems | compared.left_out
    return Checked(compared, bench.tokens, symptoms, {s: left_out[s] for s in required if s in left_out})

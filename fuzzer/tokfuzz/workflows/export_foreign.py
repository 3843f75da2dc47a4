"""Decides which cases the suites of llama.cpp, smg and vLLM can hold, and gets the answers that they need."""

import json
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case, features_of, texts_of
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.results import pack, unpack
from tokfuzz.model.text import has_surrogate
from tokfuzz.output.suites import llamacpp, smg, vllm
from tokfuzz.output.suites.suite import Export, Fixture, Suite
from tokfuzz.user_files import read_json
from tokfuzz.workflows.export_references import References
from tokfuzz.workflows.readers.suites import vllm_calls

OpenSuites = Sequence[tuple[Suite, References]]
"""Each suite with its references, which are still running."""
_ENCODERS = ("encode", "encode_ordinary")


def for_llamacpp(suites: OpenSuites) -> Export:
    export = Export()
    for suite, references in suites:
        needs_markers = _changed_by("encode_ordinary", suite, references)
        always_matched = [marker.text for marker in suite.tokenizer.markers if not marker.special]
        ids: dict[str, list[int]] = {}
        for fixture in suite.fixtures:
            if obstacle := _obstacle(suite, fixture, _ENCODERS):
                export.leave_out(suite, fixture, obstacle)
            elif len(fixture.case) > 1:
                export.leave_out(suite, fixture, "it has several calls, and the format keeps no order")
            elif fixture.name in needs_markers or (fixture.finding and fixture.case[0].options):
                export.leave_out(suite, fixture, "it needs markers or add_special_tokens")
            elif any(text in fixture.case[0].text for text in always_matched):
                export.leave_out(
                    suite, fixture, "it holds a marker that is not special, which llama.cpp always matches"
                )
            elif llamacpp.SEPARATOR in fixture.case[0].text:
                export.leave_out(suite, fixture, "it holds the separator")
            else:
                export.held.append(fixture)
                ids[fixture.case[0].text] = _ids(fixture.answers[0].outcome)
        if not suite.tokenizer.mutation:
            export.files |= llamacpp.files(suite.key, ids)
    return export


def for_smg(suites: OpenSuites) -> Export:
    export = Export()
    for suite, references in suites:
        prompts = {}
        for fixture in suite.fixtures:
            call, outcome = fixture.case[0], fixture.answers[0].outcome
            if obstacle := _obstacle(suite, fixture, ("chat",)):
                export.leave_out(suite, fixture, obstacle)
            elif len(fixture.case) > 1:
                export.leave_out(suite, fixture, "it has several calls")
            elif options := sorted(set(call.options) - {"tools"}):
                export.leave_out(suite, fixture, f"the format has no {options[0]}")
            elif has_surrogate(json.dumps(call, ensure_ascii=False)):  # unlike `_obstacle`, this sees keys
                export.leave_out(suite, fixture, "it holds a lone surrogate")
            elif any(feature.startswith("content.type=") for feature in features_of(call)):
                export.leave_out(suite, fixture, "it holds media, which smg expands only after rendering")
            elif (text := _text_of(outcome, references)) is None:
                export.leave_out(suite, fixture, "its ids do not spell the prompt")
            else:
                export.held.append(fixture)
                prompts[fixture.name] = call, _ids(outcome), text
        if not suite.tokenizer.mutation:
            export.files |= smg.files(suite.key, prompts)
            if suite.tokenizer.family == "kimi_k3":
                flat = references.outcomes([Call("encode", text) for _, _, text in prompts.values()])
                differing = [
                    name for name, ids in zip(prompts, flat, strict=True) if ids != pack(prompts[name][1])
                ]
                export.files |= smg.k3_files(prompts, differing)
    return export


def _text_of(ids: Outcome, references: References) -> str | None:
    """The decoded prompt, or None if the tokenizer loses text so that it would encode to other ids."""
    (text,) = references.outcomes([Call("decode", _ids(ids))])
    if not isinstance(text, str):
        return None
    faithful = references.tokenizer.lossless or references.outcomes([Call("encode", text)]) == [ids]
    return text if faithful else None


def for_vllm(suites: OpenSuites, extend: Path | None) -> Export:
    """All tokenizers share one corpus, so a case is exported only if every one of them has ids for it."""
    export = Export()
    corpus = read_json(extend) if extend else deepcopy(vllm.EMPTY_CORPUS)
    originals = [(suite, references) for suite, references in suites if not suite.tokenizer.mutation]
    ids: dict[str, dict[str, list[int]]] = {suite.key: {} for suite, _ in originals}
    for suite, references in originals:
        existing = list(vllm_calls(corpus, str(extend), vllm.special_token(suite)))
        for (name, _), outcome in zip(existing, references.outcomes([c for _, c in existing]), strict=True):
            if not isinstance(outcome, bytes):
                raise TokfuzzError(f"{extend}: the reference of {suite.key} gives no ids for the case {name}")
            ids[suite.key][name] = unpack(outcome)
    names = {entry["name"] for entry in corpus["cases"]}
    candidates = list(_vllm_candidates(suites, corpus["special_token_placeholder"], export))
    calls = [call for _, _, case in candidates for call in case]
    answers = {suite.key: iter(references.outcomes(calls)) for suite, references in originals}
    for suite, fixture, case in candidates:
        outcomes = {key: [next(stream) for _ in case] for key, stream in answers.items()}
        if failing := [key for key, own in outcomes.items() if not all(isinstance(o, bytes) for o in own)]:
            export.leave_out(suite, fixture, f"the reference of {failing[0]} gives no ids for it")
            continue
        export.held.append(fixture)
        for i, call in enumerate(case):
            name = f"{fixture.name}__call{i + 1}" if len(case) > 1 else fixture.name
            if name not in names:
                names.add(name)
                vllm.add_case(corpus, name, call)
                for key, own in outcomes.items():
                    ids[key][name] = _ids(own[i])
    export.files |= vllm.files(corpus, [(suite, ids[suite.key]) for suite, _ in originals])
    for key in [suite.key for suite, _ in originals if not suite.tokenizer.ref.revision]:
        export.warnings.append(f"{key} is not from the Hub: set model and revision in {key}.json")
    if extend:
        export.warnings.append(
            f"snapshots of other tokenizers must be made again for the new {vllm.FILE_NAME}"
        )
    return export


def _vllm_candidates(
    suites: OpenSuites, placeholder: str, export: Export
) -> Iterator[tuple[Suite, Fixture, Case]]:
    for suite, references in suites:
        needs_ordinary = _changed_by("encode", suite, references)
        for fixture in suite.fixtures:
            if obstacle := _obstacle(suite, fixture, _ENCODERS):
                export.leave_out(suite, fixture, obstacle)
            elif fixture.name in needs_ordinary:
                export.leave_out(suite, fixture, "it needs markers to be read as plain text")
            elif any(placeholder in call.text for call in fixture.case):
                export.leave_out(suite, fixture, f"it holds {placeholder}, which has no escape")
            else:
                yield suite, fixture, tuple(call._replace(op="encode") for call in fixture.case)


def _obstacle(suite: Suite, fixture: Fixture, operations: Sequence[str]) -> str | None:
    """Why a format that can express only `operations` cannot hold the case, if it cannot."""
    if suite.tokenizer.mutation:
        return "it needs a variant of the tokenizer"
    for call, answer in zip(fixture.case, fixture.answers, strict=True):
        if call.op not in operations:
            return f"the format has no {call.op}"
        if any(map(has_surrogate, texts_of(call))):
            return "it holds a lone surrogate"
        if isinstance(answer.outcome, Failure | int):
            return "the reference gives no ids for it"
    return None


def _changed_by(op: str, suite: Suite, references: References) -> set[str]:
    """The names of the fixtures that would get other ids if all their texts were encoded with `op`."""
    others = [
        (fixture.name, Call(op, call.payload), answer.outcome)
        for fixture in suite.fixtures
        for call, answer in zip(fixture.case, fixture.answers, strict=True)
        if call.op != op and call.op in _ENCODERS and isinstance(answer.outcome, bytes)
    ]
    outcomes = references.outcomes([call for _, call, _ in others])
    return {name for (name, _, own), outcome in zip(others, outcomes, strict=True) if outcome != own}


def _ids(outcome: Outcome) -> list[int]:
    assert isinstance(outcome, bytes)
    return unpack(outcome)

"""Gets a repro's programs from the ecosystems: the subject's, and the reference's if one script can run both."""

from contextlib import suppress
from dataclasses import replace

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest, VersionedBackend
from tokfuzz.backends.uv import joint_requirements
from tokfuzz.errors import TokfuzzError


def write_programs(request: ReproRequest, reference: VersionedBackend | None) -> list[ReproProgram]:
    """The subject's program comes first, and the last program has the requirements of both."""
    subject = registry.write_repro(request)
    if reference and subject.can_import_reference and _suits_one_script(request, reference):
        asked = replace(request, backend=reference.backend, version=reference.version, as_reference=True)
        with suppress(TokfuzzError):  # If no repro can call the reference, its outcome is shown as recorded.
            program = registry.write_repro(asked)
            if program.requirements and (
                joint := joint_requirements(subject.requirements, program.requirements)
            ):
                return [subject, replace(program, requirements=joint)]
    return [subject]


def _suits_one_script(request: ReproRequest, reference: VersionedBackend) -> bool:
    """A script has one release of each library and one set of tokenizer files."""
    if request.goes_beyond_a_policy or request.backend.fixed_tokenizer or reference.backend.fixed_tokenizer:
        return False
    has_own_files = request.backend.files or reference.backend.files
    return reference.backend.implementation != request.library and not has_own_files

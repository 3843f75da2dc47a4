"""The earlier name of `targets`, until its last importer has moved."""

from tokfuzz.engines.atheris.targets import LoadedTargets as Subjects

__all__ = ["Subjects"]

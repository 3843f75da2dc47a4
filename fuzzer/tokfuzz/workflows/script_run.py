"""The old place of `run_script`."""

from tokfuzz.backends.uv import run_script

__all__ = ["run_script"]

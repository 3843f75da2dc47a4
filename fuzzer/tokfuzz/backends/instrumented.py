"""Builds the Rust libraries with SanitizerCoverage. These builds only guide atheris, and are never compared."""

import re
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

import uv

from tokfuzz.backends import registry
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.ecosystems.pypi.environments import failure_reason, fingerprint
from tokfuzz.backends.ecosystems.toolchain import digest, require, run_tool
from tokfuzz.backends.spec import parse_release, split_options
from tokfuzz.backends.uv import installer_environment
from tokfuzz.cache import Progress, cached, silent
from tokfuzz.errors import TokfuzzError

_LLVM_OPTIONS = ("level=3", "inline-8bit-counters", "pc-table", "trace-compares")
_RUST_FLAGS = (
    "-Cpasses=sancov-module",
    *(f"-Cllvm-args=-sanitizer-coverage-{name}" for name in _LLVM_OPTIONS),
    # `==` and `starts_with` on strings become calls of memcmp or bcmp, which SanitizerCoverage does not
    # trace. These flags stop LLVM from inlining those calls, and route them through _COMPARE_HOOKS.
    "-Cllvm-args=-max-loads-per-memcmp=0",
    "-Clink-arg=-Wl,--wrap=memcmp,--wrap=bcmp",
    # With these, an edge can be traced back to its function.
    "-Cdebuginfo=line-tables-only",
    "-Cstrip=none",
)
# Cargo runs this script in the place of rustc. Only the project's own crates are instrumented, and dependencies
# whose names say that they tokenize. The edges of a thread pool or a regex engine say nothing about the text,
# and tracing their comparisons slows every call. Build scripts, which are compiled without `--target`, would
# fail to link.
_RUSTC_WRAPPER = """#!/bin/sh
case " $* " in *" --target "*) ;; *) exec "$@" ;; esac
case "$CARGO_MANIFEST_DIR" in
    "" | */registry/src/*)
        case "$CARGO_PKG_NAME" in *token* | *bpe* | *piece*) ;; *) exec "$@" ;; esac ;;
esac
exec "$@" {flags} "-Clink-arg=$(dirname "$0")/hooks.o"
""".format(flags=" ".join(_RUST_FLAGS))
_COMPARE_HOOKS = """
#include <stddef.h>
int __real_memcmp(const void *, const void *, size_t);
void __sanitizer_weak_hook_memcmp(void *, const void *, const void *, size_t, int);
int __wrap_memcmp(const void *left, const void *right, size_t size) {
    int result = __real_memcmp(left, right, size);
    __sanitizer_weak_hook_memcmp(__builtin_return_address(0), left, right, size, result);
    return result;
}
int __wrap_bcmp(const void *, const void *, size_t) __attribute__((alias("__wrap_memcmp")));
"""
_PROFILE = {
    # The libraries' own release profiles take much longer to build, for little more speed.
    "CARGO_PROFILE_RELEASE_LTO": "off",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "2",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "4",
}
_INSTRUMENTED = b"__sanitizer_cov_8bit_counters_init"
_RUST_BUILDER = re.compile(r"maturin|setuptools[-_]rust", re.IGNORECASE)
_NO_SOURCE = ("no source distribution", "no usable wheels", "there is no version of")


def build_instrumented(backend: Backend, progress: Progress = silent) -> Path | None:
    """Returns a folder to put first on `sys.path`, or None if the backend cannot be built with coverage.

    For a user's file, the Rust extension of the Python project around that file is built.
    """
    name = backend.implementation
    if backend.source_file:
        project = _rust_project(Path(backend.source_file))
        return _from_checkout(project.name, project, progress) if project else None
    library = registry.described_by(backend.spec)
    if library is None or not library.coverage:
        return None
    if path := parse_release(split_options(backend.spec)[0]).path:
        return _from_checkout(name, Path(path).expanduser().resolve(), progress)
    version = _installed_version(backend)
    return _build(
        f"{name} {version}", f"{name}-{version}", ["--no-binary", name, f"{name}=={version}"], progress
    )


def _installed_version(backend: Backend) -> str:
    program = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"
    done = run_tool([backend.python, "-P", "-c", program, backend.implementation])
    if done.returncode:
        raise TokfuzzError(f"cannot build {backend.implementation} with coverage: it is not installed")
    return done.stdout.strip()


def _rust_project(file: Path) -> Path | None:
    """The nearest Python project at or above the file, if it builds Rust."""
    for folder in file.resolve().parents:
        manifest = folder / "pyproject.toml"
        if manifest.is_file():
            try:
                build_system = tomllib.loads(manifest.read_text("utf-8-sig")).get("build-system")
            except (OSError, ValueError) as error:
                raise TokfuzzError(f"cannot read {manifest}: {error}") from None
            return folder if _RUST_BUILDER.search(str(build_system)) else None
        if (folder / ".git").exists():
            break
    return None


def _from_checkout(name: str, checkout: Path, progress: Progress) -> Path:
    if not checkout.is_dir():
        raise TokfuzzError(f"cannot build {name} with coverage: {checkout} is not a folder of source code")
    return _build(f"{name} from {checkout}", f"local-{fingerprint(checkout)}", [str(checkout)], progress)


def _build(title: str, label: str, arguments: list[str], progress: Progress) -> Path:
    failure = f"cannot build {title} with coverage"

    def build(folder: Path) -> None:
        require("cargo", f"native coverage of {title}", "install Rust from https://rustup.rs")
        progress(f"Building {title} with coverage (first use only; it may take minutes)")
        # uv's cache is off, or it could mix up the ordinary wheel and the instrumented one.
        command = [uv.find_uv_bin(), "pip", "install", "--no-cache", "--no-deps", "--python", sys.executable]
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            environment = _cargo_environment(Path(scratch), failure) | installer_environment()
            done = run_tool([*command, "--target", str(folder), *arguments], Path.cwd(), environment)
        if done.returncode:
            if any(words in done.stderr for words in _NO_SOURCE):
                raise TokfuzzError(
                    f"{failure}: the package index has no source distribution of it; "
                    "name a checkout with -b NAME@PATH"
                )
            log = folder / "build.log"
            log.write_text(done.stderr, "utf-8")
            error = re.search(r"^\s*(error(?:\[\w+\])?: (?!Failed to).*)", done.stderr, re.MULTILINE)
            raise TokfuzzError(f"{failure}: {error[1] if error else failure_reason(done.stderr)} (see {log})")
        if not any(_INSTRUMENTED in file.read_bytes() for file in folder.rglob("*.so")):
            raise TokfuzzError(f"{failure}: the build made no Rust extension, or it ignored RUSTC_WRAPPER")

    # atheris loads the build into tokfuzz's own interpreter, so the cache key holds that interpreter's ABI.
    recipe = digest(sysconfig.get_config_var("SOABI"), _RUSTC_WRAPPER, _COMPARE_HOOKS, str(_PROFILE))
    return cached("instrumented", f"{label}-{recipe}", build)


def _cargo_environment(scratch: Path, failure: str) -> dict[str, str]:
    done = run_tool(["cargo", "-vV"])
    host = re.search(r"^host: (\S+)", done.stdout, re.MULTILINE)
    if host is None:
        raise TokfuzzError(f"{failure}: cargo does not run: {failure_reason(done.stderr)}")
    (scratch / "hooks.c").write_text(_COMPARE_HOOKS)
    # Rust needs cc to link, so cc is installed wherever cargo works.
    done = run_tool(["cc", "-O2", "-fPIC", "-c", "hooks.c"], scratch)
    if done.returncode:
        raise TokfuzzError(f"{failure}: cc does not work: {failure_reason(done.stderr)}")
    wrapper = scratch / "rustc-with-coverage"
    wrapper.write_text(_RUSTC_WRAPPER)
    wrapper.chmod(0o755)
    return _PROFILE | {
        "RUSTC_WRAPPER": str(wrapper),
        "CARGO_BUILD_TARGET": host[1],
        "CARGO_TARGET_DIR": str(scratch / "target"),
    }

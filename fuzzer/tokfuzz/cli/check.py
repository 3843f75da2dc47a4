"""`tokfuzz check`, which compares the backends on one text or case."""

from pathlib import Path
from typing import Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.errors import TokfuzzError


def check(
    tokenizer: Annotated[
        str, typer.Argument(metavar="TOKENIZER", help=f"{options.TOKENIZER_HELP} Or `builtin`.")
    ],
    backends: options.Backends = None,
    reference: options.Reference = None,
    text: Annotated[str | None, typer.Option(metavar="TEXT", help="A text to encode.")] = None,
    case_file: Annotated[Path | None, typer.Option("--case", metavar="FILE", help="A case, as JSON.")] = None,
    pattern: options.Pattern = None,
    strict: options.Strict = False,
    trust_remote_code: options.TrustRemoteCode = False,
    no_text: options.NoText = False,
    as_json: options.Json = False,
) -> None:
    """Compare the backends on one text or case."""
    from tokfuzz.compare.lineup import make_lineup
    from tokfuzz.model.case import Call
    from tokfuzz.model.case_json import case_from_json
    from tokfuzz.output.check_view import check_document, print_check
    from tokfuzz.output.terminal import make_console
    from tokfuzz.tokenizer.load import load_tokenizer
    from tokfuzz.user_files import read_json
    from tokfuzz.workflows.check import check_case

    if (text is None) == (case_file is None):
        raise TokfuzzError("give either --text or --case")
    case = (
        case_from_json(read_json(case_file), str(case_file)) if case_file else (Call("encode", text or ""),)
    )
    files = load_tokenizer(tokenizer, pattern=pattern, progress=options.progress)
    lineup = make_lineup(
        files,
        backends or (),
        reference,
        strict=strict,
        trust_remote_code=trust_remote_code,
        progress=options.progress,
    )
    checked = check_case(lineup, case, backends or (), options.progress)
    if as_json:
        options.print_json(check_document(checked, show_text=not no_text))
    else:
        print_check(make_console(), checked, show_text=not no_text)
    if checked.compared.agree and checked.missing:
        reasons = "; ".join(dict.fromkeys(checked.missing.values()))
        raise TokfuzzError(f"{', '.join(checked.missing)} could not be compared ({reasons})")
    raise typer.Exit(0 if checked.compared.agree else 1)

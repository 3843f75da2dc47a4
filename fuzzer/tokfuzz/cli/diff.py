"""The command `diff`."""

from typing import Annotated

import typer

from tokfuzz.cli import options


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help=options.TOKENIZER_HELP)],
    b: Annotated[str, typer.Argument(metavar="B", help="The tokenizer to compare it with, in any format.")],
    pattern: options.Pattern = None,
    as_json: options.Json = False,
) -> None:
    """Tell what differs between two tokenizers, with a text that shows it.

    Exit status: 0 if they mean the same, 1 if not, 2 on an error.
    """
    from tokfuzz.output.diff_view import diff_document, print_diff
    from tokfuzz.output.terminal import make_console
    from tokfuzz.workflows.diff import diff_tokenizers, load_pair

    result = diff_tokenizers(*load_pair(a, b, pattern, options.progress), options.progress)
    if as_json:
        options.print_json(diff_document(result))
    else:
        print_diff(make_console(), result)
    raise typer.Exit(int(bool(result.differences)))

"""The flags of the commands that spend."""

import tempfile
from collections.abc import Callable

import click

from adkprof.cli.options import Output, usd
from adkprof.errors import AdkprofError


def cap_options(command: Callable[..., None]) -> Callable[..., None]:
    dollars = click.option(
        "--max-usd",
        type=usd,
        metavar="USD",
        help="Send no call that could take the cost past this, and exit 3.",
    )
    tokens = click.option(
        "--max-tokens",
        type=click.IntRange(min=0),
        metavar="N",
        help="The same in tokens. It lets models without a price run under --max-usd.",
    )
    return dollars(tokens(command))


def check_output(output: Output) -> None:
    """A report that has nowhere to go must not come to light after the money has gone."""
    if (path := output.path) is None:
        return
    try:
        if path.is_file() or not path.exists():  # /dev/stdout and pipes are written in place
            folder = path.resolve().parent
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"{error.filename} is a file" if type(error) is FileExistsError else error.strerror
        raise AdkprofError(f"cannot write {path}: {cause}") from error

"""The flags of the commands that spend."""

from collections.abc import Callable

import click

from adkprof.cli.options import usd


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

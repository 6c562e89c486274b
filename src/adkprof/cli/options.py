"""The flags that commands share, and where a report goes."""

import functools
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from adkprof.analysis.documents.common import Document

FORMATS = ("table", "json", "markdown", "html")
GROUPS = ("agent", "model", "tool", "role", "invocation", "day", "case", "metric")

_BY_SUFFIX = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class Output:
    form: str
    path: Path | None
    unfold: bool

    def emit(self, document: "Document", *, stderr: bool = False) -> None:
        from adkprof.files import write_text
        from adkprof.render import render

        if self.path:
            write_text(self.path, render(document, self.form, unfold=self.unfold))
            click.echo(f"Wrote {self.path}", err=True)
            return
        stream = sys.stderr if stderr else sys.stdout
        colour = stream.isatty() and not os.environ.get("NO_COLOR")
        text = render(document, self.form, unfold=self.unfold, colour=colour)
        # As bytes, so that a legacy console encoding cannot fail on a bar or a tool's name.
        click.echo(text if stream.isatty() else text.encode(), nl=False, err=stderr, color=colour)


def say(author: str, words: str) -> None:
    """An agent's own words go to stderr, which leaves stdout to the report."""
    from adkprof.render.escaping import visible_lines

    click.echo("\n".join(visible_lines(f"[{author}] {words}")) + "\n", err=True)


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags of a reporting command, and passes it `workspace` and `output`."""

    @output_options
    @functools.wraps(command)
    def wrapper(prices_on: date | None, **flags: Any) -> None:
        from adkprof.jobs.workspace import Workspace

        command(workspace=Workspace.here(prices_on), **flags)

    return wrapper


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """As `reporting`, but passes `prices_on` and reads no settings."""

    @click.option(
        "--format",
        "form",
        type=click.Choice(FORMATS),
        help="Default: table, or what the extension of -o says.",
    )
    @click.option(
        "-o",
        "--output",
        "path",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the report to this file.",
    )
    @click.option("--all", "unfold", is_flag=True, help="Do not fold small rows.")
    @click.option("--prices-on", type=day, metavar="DATE", help="Use the prices of this day.")
    @functools.wraps(command)
    def wrapper(form: str | None, path: Path | None, unfold: bool, **flags: Any) -> None:
        form = form or _BY_SUFFIX.get(path.suffix.lower() if path else "", "table")
        command(output=Output(form, path, unfold), **flags)

    return wrapper


def day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date like 2026-12-31") from None


def moment(text: str) -> datetime:
    """A date or time, in UTC unless it has an offset, or an age such as 7d."""
    try:
        if age := re.fullmatch(r"(\d+) ?([mhdw])", text.strip()):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        parsed = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r} is not a date (2026-12-31), a time (2026-12-31T14:00) or an age (7d, 12h)"
        ) from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def closing_moment(text: str) -> datetime:
    """As `moment`, but a bare date includes that whole day."""
    start = moment(text)
    bare = re.fullmatch(r"\d{4}-?\d\d-?\d\d", text.strip()) and start.date() < date.max
    return start + timedelta(days=1) if bare else start


def usd(text: str) -> Decimal:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", text.strip()):
        raise click.BadParameter(f"{text!r} is not an amount of dollars like 2 or 0.50")
    return Decimal(text.strip().removeprefix("$"))


def _merge_state(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    from adkprof.errors import AdkprofError
    from adkprof.files import MB, parsing, read_json

    state: dict[str, Any] = {}
    for item in items:
        if item.lstrip().startswith("{"):
            with parsing("--state", "JSON"):
                values = json.loads(item)
        elif "=" in item and not Path(item[:255]).is_file():
            key, _sign, value = item.partition("=")
            values = {key: value}
        else:
            values = read_json(Path(item), limit=10 * MB)
        if not isinstance(values, dict):
            raise AdkprofError(f"{item}: the state must be a JSON object")
        state.update(values)
    return state


by_option = click.option("--by", type=click.Choice(GROUPS), help="Break the totals down.")
since_option = click.option(
    "--since", type=moment, metavar="WHEN", help="From this date or time (UTC), or age: 7d, 12h."
)
until_option = click.option(
    "--until", type=closing_moment, metavar="WHEN", help="Up to this time, or through this date."
)
state_option = click.option(
    "--state",
    multiple=True,
    callback=_merge_state,
    metavar="KEY=VALUE|JSON|FILE",
    help="Session state, for an instruction's {variables}. Repeatable.",
)

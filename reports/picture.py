"""Makes the README's picture from the top of an HTML report. Needs `chromium` on PATH.

python reports/picture.py reports/profile.html reports/profile.png
"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright

WIDTH = 1200
MARGIN = 14  # less than the gap to the next card
# Without these, Chromium calls home when it starts.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@click.command(help=__doc__)
@click.argument("report", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--dark", is_flag=True, help="Use the dark theme.")
def main(report: Path, picture: Path, dark: bool) -> None:
    if not (chromium := shutil.which("chromium")):
        raise click.ClickException("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(
            viewport={"width": WIDTH, "height": 800},
            device_scale_factor=2,
            color_scheme="dark" if dark else "light",
        )
        page.goto(report.resolve().as_uri())
        # Down to the end of the first findings, or of the page where there are none.
        bottom = page.evaluate(
            """(document.querySelector(".findings") ?? document.querySelector("main"))
                .getBoundingClientRect().bottom"""
        )
        area = {"x": 0, "y": 0, "width": WIDTH, "height": round(bottom) + MARGIN}
        page.screenshot(path=picture, clip=area, full_page=True)


if __name__ == "__main__":
    main()

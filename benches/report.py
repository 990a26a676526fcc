"""Measures a report's size, and how soon it answers in headless Chromium.

    python benches/report.py RUN
    python benches/report.py RUN --screenshots shots --clip ID

This needs Playwright. It uses the `chromium` on the path, or else Playwright's own.
"""

import argparse
import json
import shutil
import statistics
import time
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import Browser, sync_playwright

TRIALS = 5
SIZES = {"wide": (1360, 900), "narrow": (390, 800)}


def seconds_until_usable(browser: Browser, report: Path) -> tuple[float, float]:
    """From opening the file: until the overview is drawn, and until a clip's story is."""
    page = browser.new_page()
    start = time.monotonic()
    page.goto(report.as_uri())
    page.locator("svg.chart").first.wait_for()
    overview = time.monotonic() - start
    page.keyboard.press("/")
    page.locator(".detail .concept").first.wait_for()
    story = time.monotonic() - start
    page.close()
    return overview, story


def take_screenshots(browser: Browser, report: Path, clip: str, folder: Path) -> None:
    views = {
        "overview": "",
        "clip": f"clips/{quote(clip, safe='')}",
        "graph": "graph",
        "fix": "fix",
    }
    for size, (width, height) in SIZES.items():
        page = browser.new_page(viewport={"width": width, "height": height})
        for name, address in views.items():
            page.goto(f"{report.as_uri()}#/{address}")
            page.locator(f"body[data-shown='#/{address}']").wait_for()
            page.emulate_media(color_scheme="light")
            page.screenshot(path=folder / f"{name}-{size}-light.png", full_page=True)
            page.emulate_media(color_scheme="dark")
            page.screenshot(path=folder / f"{name}-{size}-dark.png", full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("--screenshots", type=Path, help="take these instead, into this folder")
    parser.add_argument("--clip", default="train0", help="the clip to open in them")
    arguments = parser.parse_args()
    report = (arguments.run / "report.html").resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        if arguments.screenshots:
            take_screenshots(browser, report, arguments.clip, arguments.screenshots)
            return
        trials = [seconds_until_usable(browser, report) for _ in range(TRIALS)]
    overview, story = (round(statistics.median(times), 2) for times in zip(*trials, strict=True))
    megabytes = round(report.stat().st_size / 1e6, 1)
    print(json.dumps({"megabytes": megabytes, "overview_seconds": overview, "clip_seconds": story}))


if __name__ == "__main__":
    main()

"""Uses a report in headless Chromium, as a reader would.

    browse.py REPORT CLIP LABEL STEERING

CLIP is a clip whose label is the hostile LABEL. The steering file that the page gives is saved as
STEERING.
"""

import json
import sys
from pathlib import Path
from urllib.parse import quote

from pages import opened, shown
from playwright.sync_api import expect

report, clip, label, steering = Path(sys.argv[1]).resolve(), *sys.argv[2:]
final = json.loads((report.parent / "captions.json").read_text())["clips"][clip]


def record(iteration):
    lines = (report.parent / "iterations" / f"{iteration}.jsonl").read_text().splitlines()
    return next(record for record in map(json.loads, lines) if record["clip"] == clip)


def search_open_and_step_by_keyboard(page):
    expect(page.locator("svg.chart")).to_have_count(3)
    page.keyboard.press("/")
    expect(page.get_by_label("Search the clips")).to_be_focused()
    assert page.locator(".entries a").count() > 1
    page.keyboard.type("onerror")
    expect(page.locator(".entries a")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    shown(page, f"#/clips/{clip}")
    expect(page.locator(".clip-id")).to_have_text(clip)
    for key, iteration in [("ArrowLeft", 1), ("ArrowRight", 2)]:
        page.get_by_label(f"Iteration {3 - iteration}").press("Enter")
        shown(page, f"#/clips/{clip}/{3 - iteration}")
        page.keyboard.press(key)
        shown(page, f"#/clips/{clip}/{iteration}")
        expect(page.get_by_label(f"Iteration {iteration}")).to_be_focused()
        heading = final["with_label"]["caption"] if iteration == 2 else "No caption yet"
        expect(page.locator("h1")).to_have_text(heading)
        trees = [tree["sentence"] for tree in record(iteration)["trees"]]
        expect(page.locator(".choice .sentence")).to_have_text(trees)
    expect(page.locator(".attention")).to_have_count(2)


def the_label_is_text(page):
    expect(page.locator(".view-head .chip", has_text="onerror")).to_have_text(label)
    assert page.locator("img:not([src^='data:']), [onerror]").count() == 0
    assert page.title().endswith("capsprout")


def an_edge_is_explained_and_banned(page):
    edge = page.locator(".tree .edge").first
    edge.press("Enter")
    expect(edge).to_have_attribute("aria-pressed", "true")
    noun = record(2)["trees"][0]["noun"]
    expect(page.locator(".edge-reason")).to_contain_text(f"{noun} + to ")
    expect(page.locator(".edge-reason li").first).to_contain_text(noun)
    page.get_by_role("button", name="Ban everywhere").press("Enter")
    page.get_by_label("A corrected sentence").fill('=an emu, "running"')
    page.keyboard.press("Enter")
    page.get_by_role("link", name="What to fix").press("Enter")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").press("Enter")
    download.value.save_as(steering)


def the_graph_is_walked(page):
    page.get_by_role("link", name="Graph").press("Enter")
    page.get_by_label("Find a concept").fill("jump")
    page.keyboard.press("Enter")
    expect(page.locator(".centre")).to_have_text("to jump")
    assert page.locator(".map circle").count() >= 10
    page.locator(".around").get_by_role("link", name="dog").first.press("Enter")
    expect(page.locator(".centre")).to_have_text("dog")


def every_view_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    views = ["", "clips", f"clips/{clip}", "clips/%", "graph/cat", "graph/no", "fix"]
    for view in [*views, f"search/{quote(label, safe='')}"]:
        page.goto(f"{report.as_uri()}#/{view}")
        shown(page, f"#/{view}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    expect(page.locator(".entries a")).to_have_count(1)
    page.goto(f"{report.as_uri()}#/clips/{clip}")
    page.locator(".tree .edge").last.press("Enter")
    expect(page.locator(".edge-reason")).to_be_in_viewport(ratio=0.9)


with opened(report) as page:
    search_open_and_step_by_keyboard(page)
    the_label_is_text(page)
    an_edge_is_explained_and_banned(page)
    the_graph_is_walked(page)
    every_view_fits_a_phone(page)

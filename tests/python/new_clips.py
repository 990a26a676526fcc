"""Reads the page that `caption --report` writes of one new clip of each of four classes."""

import sys
from pathlib import Path

from pages import opened
from playwright.sync_api import expect

with opened(Path(sys.argv[1]).resolve()) as page:
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".new-clip img")).to_have_count(4)
    sureness = [int(own.strip("%")) for own in page.locator(".confidence strong").all_inner_texts()]
    assert sureness == sorted(sureness) and sureness[-1] > 50, sureness
    page.get_by_label("Search the clips").fill("vest")
    expect(page.locator(".new-clip .chip")).to_have_text("no_vest")
    page.get_by_role("button", name="vest").click()
    expect(page.locator(".word-reason")).to_contain_text("the class that the clip looks like")
    page.get_by_role("button", name="Ban for this class").click()
    expect(page.locator(".rules tbody tr")).to_contain_text("the class no_vest")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

"""Opens a report's view of its added language, and prints the first clip's injected caption."""

import sys
from pathlib import Path

from pages import opened
from playwright.sync_api import expect

with opened(Path(sys.argv[1]).resolve()) as page:
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Languages").press("Enter")
    expect(page.locator("h1")).to_contain_text("Spanish")
    for tone in ["action", "leaf", "object"]:
        expect(page.locator(f".map circle.{tone}")).to_have_count(60)
    expect(page.locator(".routes li").first.locator("h3")).to_have_text(["Pipeline", "Injected"])
    expect(page.locator("main")).to_contain_text("and translates that")
    for row in page.locator(".routes li").all():
        pipeline, direct = (
            set(own.lower().strip(".").split())
            for own in row.locator("[lang=es]").all_inner_texts()
        )
        assert (row.locator("mark").count() > 0) == (pipeline != direct), (pipeline, direct)
    assert page.locator("[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    print(page.locator(".routes [lang=es]").nth(1).text_content())

"""Rates a page by keyboard, saves the ratings, and prints the sides that it chose.

    rate.py PAGE RATINGS

The caption that begins with "good" reads better, and neither fits better.
"""

import sys
from pathlib import Path

from pages import opened
from playwright.sync_api import expect

with opened(Path(sys.argv[1]).resolve()) as page:
    for number in range(1, 11):
        expect(page.locator("h1")).to_have_text(f"Clip {number} of 10")
        is_left = page.locator(".sentence").first.text_content().startswith("good </script>")
        print("left" if is_left else "right")
        for key in ["1" if is_left else "3", "5", "ArrowRight"]:
            page.keyboard.press(key)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").press("Enter")
    download.value.save_as(sys.argv[2])

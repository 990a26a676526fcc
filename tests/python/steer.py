"""Gathers rules in the report of four classes, and saves the steering file.

steer.py REPORT STEERING
"""

import sys
from pathlib import Path

from pages import go, opened
from playwright.sync_api import expect


def correct(page, sentence, button="Correct this clip"):
    page.get_by_label("A corrected sentence").fill(sentence)
    page.get_by_role("button", name=button).click()


def a_word_is_banned_in_all_its_forms(page):
    go(page, "graph/to%20dance")
    page.get_by_role("button", name="Ban “dance” everywhere").click()
    expect(page.locator("#toast")).to_contain_text("dancing")
    go(page, "clips/no_vest-0")
    page.locator("h1").get_by_role("button", name="vest").click()
    page.locator(".word-reason:visible").get_by_role("button", name="Ban for this clip").click()
    expect(page.locator("#toast")).to_contain_text("Banned “vest”")


def bad_corrections_are_refused_and_a_second_replaces_the_first(page):
    go(page, "clips/red_truck-0")
    for sentence, objection in [
        (page.locator("h1").text_content(), "Change it first"),
        (" . ", "Write a sentence first"),
        ("a very " * 11, "at most 20"),
        ("a truck dances", "contradicts the rule “ban dance”"),
    ]:
        correct(page, sentence)
        expect(page.get_by_role("alert")).to_contain_text(objection)
    correct(page, "a lory is parked")
    correct(page, "a lorry is parked")
    expect(page.get_by_role("alert")).to_have_count(0)


def rules_are_shared_by_tabs_and_removed_one_at_a_time(page):
    other = page.context.new_page()
    other.goto(f"{page.url.split('#')[0]}#/fix")
    rules = other.locator(".rules td:nth-child(2)")
    expect(rules).to_have_text(["dance", "vest", "a lorry is parked"])
    correct(page, "a fire engine is waiting", "Use it for the class")
    expect(rules).to_have_count(4)
    other.get_by_label("Remove: ban dance").dblclick()
    expect(rules).to_have_text(["vest", "a lorry is parked", "a fire engine is waiting"])
    other.get_by_role("button", name="Undo").click()
    expect(rules).to_have_count(4)
    other.close()


with opened(Path(sys.argv[1]).resolve()) as page:
    a_word_is_banned_in_all_its_forms(page)
    bad_corrections_are_refused_and_a_second_replaces_the_first(page)
    rules_are_shared_by_tabs_and_removed_one_at_a_time(page)
    go(page, "fix")
    page.reload()
    expect(page.locator(".rules tbody tr")).to_have_count(4)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(sys.argv[2])

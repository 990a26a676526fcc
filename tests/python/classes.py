"""Reads the report of four classes, in which the clip `stray` has the wrong label.

    classes.py REPORT CAPTIONS

CAPTIONS is what `caption --labels` gives the training clips.
"""

import json
import sys
from pathlib import Path

from pages import go, opened, shown
from playwright.sync_api import expect

told = json.loads(Path(sys.argv[2]).read_text())


def a_clip_is_headed_by_the_caption_that_users_get(page):
    go(page, "clips/stray")
    expect(page.locator("h1")).to_have_text(told["stray"])
    expect(page.locator(".unlabelled")).to_contain_text("red truck")
    expect(page.locator(".detail")).to_contain_text("is not what users get")


def figures_say_which_way_is_better(page):
    go(page, "")
    for title, direction in [("MBR utility", "Higher"), ("Loss", "Lower")]:
        chart = page.locator("figure", has=page.get_by_role("heading", name=title))
        expect(chart).to_contain_text(f"{direction} is better")


def any_word_gives_its_reason(page):
    go(page, "clips/solarpanels-0")
    reason = page.locator(".word-reason:visible")
    page.locator("h1").get_by_role("button", name="panels").click()
    expect(reason).to_contain_text("from the clip's label")
    page.locator(".unlabelled").get_by_role("button", name="panels").click()
    expect(reason).to_contain_text("the class that the clip looks like")
    made = page.locator(".pseudo-sentences > li", has_text="made from a class's name").first
    made.get_by_role("button", name="solar").click()
    expect(made.locator(".word-reason")).to_contain_text("was made from a class's name")
    for word in page.locator(".pseudo-sentences .word").all():
        word.click()
        expect(word).to_have_attribute("aria-pressed", "true")


def names_are_not_counted_as_the_corpus(page):
    go(page, "graph")
    page.get_by_label("Find a concept").fill("solar panels")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("panel")
    expect(page.locator(".view-head")).to_contain_text("in 1 sentence. Sentences made from")


def the_graph_finds_inflections_and_no_parts_of_words(page):
    for typed, found in [("dancing", "to dance"), ("carrots", "carrot"), ("men", "man")]:
        page.get_by_label("Find a concept").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator(".centre")).to_have_text(found)


def classes_lead_to_their_worst_clips(page):
    page.get_by_role("link", name="What to fix").click()
    first = page.locator("section.card").first
    expect(first).to_contain_text("Classes that captions miss")
    expect(first.locator("tbody tr").first).to_contain_text("blue_truck")
    expect(page.locator("main")).to_contain_text("stray")
    first.get_by_role("link", name="blue_truck").first.click()
    expect(page.locator("h1")).to_have_text("blue_truck")
    expect(page.locator(".lead")).to_contain_text("Confused with red_truck (1)")
    expect(page.locator(".entry").first).to_have_attribute("href", "#/clips/stray")


def the_search_is_exact_and_outlasts_a_reload(page):
    go(page, "clips")
    search, found = page.get_by_label("Search the clips"), page.locator(".entries a")
    for query, count in [("trucks", 16), ("pan", 0), ('"truck red"', 0), ("label:BlueTruck", 9)]:
        search.fill(query)
        expect(found).to_have_count(count)
    page.reload()
    expect(found).to_have_count(9)
    search.press("Enter")
    expect(page.locator(".browser.open")).to_be_visible()
    clip = page.locator(".clip-id").text_content()
    page.keyboard.press("ArrowLeft")
    shown(page, f"#/clips/{clip}/1")


def stepping_keeps_the_focus_and_the_iteration_in_sight(page):
    page.set_viewport_size({"width": 1200, "height": 400})
    page.locator(".concept").nth(1).focus()
    page.mouse.wheel(0, 300)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("Iteration 2")).to_have_attribute("aria-current", "step")
    expect(page.locator(".concept").nth(1)).to_be_focused()
    page.locator(".pseudo-sentences").scroll_into_view_if_needed()
    expect(page.get_by_label("Iteration 2")).to_be_in_viewport()


def a_phone_keeps_its_place_and_shows_the_reason(page):
    page.set_viewport_size({"width": 360, "height": 600})
    go(page, "search/")
    assert all(
        tab.bounding_box()["height"] >= 44 for tab in page.locator(".top nav a:visible").all()
    )
    entry = page.locator(".entries a").nth(25)
    entry.click()
    expect(page.locator(".browser.open")).to_be_visible()
    page.locator(".pseudo-sentences .word").last.click()
    expect(page.locator(".word-reason:visible")).to_be_in_viewport(ratio=0.9)
    page.go_back()
    expect(entry).to_be_in_viewport()
    for view in ["classes", "classes/blue_truck", "fix", "clips/stray"]:
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view


with opened(Path(sys.argv[1]).resolve()) as page:
    a_clip_is_headed_by_the_caption_that_users_get(page)
    figures_say_which_way_is_better(page)
    any_word_gives_its_reason(page)
    names_are_not_counted_as_the_corpus(page)
    the_graph_finds_inflections_and_no_parts_of_words(page)
    classes_lead_to_their_worst_clips(page)
    the_search_is_exact_and_outlasts_a_reload(page)
    stepping_keeps_the_focus_and_the_iteration_in_sight(page)
    a_phone_keeps_its_place_and_shows_the_reason(page)

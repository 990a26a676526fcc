"""What a run did, as records that `pandas.DataFrame` takes."""

import json
from collections import Counter
from typing import Any

from . import _native
from ._arguments import StrPath, request


def inspect(
    run: StrPath,
    *,
    clip: str | None = None,
    iteration: int | None = None,
    since: int | None = None,
    label: str | None = None,
    concept: str | None = None,
    word: str | None = None,
    clips: bool = False,
    classes: bool = False,
) -> dict[str, Any]:
    """What `capsprout inspect --json` prints with the same options."""
    filters = dict(label=label, concept=concept, word=word)
    lists = dict(clips=clips, classes=classes)
    asked = request(run=run, clip=clip, iteration=iteration, since=since, **filters, **lists)
    return dict(json.loads(_native.inspect(asked)))


def iterations(run: StrPath) -> list[dict[str, Any]]:
    """Each iteration's figures, and whether it is the one that was `kept`."""
    overview = inspect(run)
    best = overview["best_iteration"]
    return [{**own, "kept": own["iteration"] == best} for own in overview["iterations"]]


def pseudo_sentences(run: StrPath, iteration: int | None = None) -> list[dict[str, Any]]:
    """The sentences that an iteration trained on; by default, the kept one.

    Each has its `clip`, its `rank` there from 1, the `sentence`, and `made_by` if it was made from
    a class's name or written from a clip.
    """
    exported = json.loads(_native.export(run, iteration))
    clips = {image["id"]: image["clip"] for image in exported["images"]}
    ranks: Counter[str] = Counter()
    records = []
    for own in exported["annotations"]:
        clip = clips[own["image_id"]]
        ranks[clip] += 1
        sentence = {"sentence": own["caption"], "made_by": own.get("made_by")}
        records.append({"clip": clip, "rank": ranks[clip], **sentence})
    return records

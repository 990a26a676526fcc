"""Training, adding a language, scoring and subtitles."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._arguments import Settings, StrPath, changes, model_name, paths, request
from ._model import Row
from ._progress import Progress, Reporter
from .errors import UsageError


def train(
    config: StrPath | None = None,
    *,
    out: StrPath,
    videos: StrPath | None = None,
    features: StrPath | None = None,
    labels: StrPath | None = None,
    classes: StrPath | None = None,
    captions: StrPath | None = None,
    corpus: StrPath | Iterable[StrPath] = (),
    val: StrPath | None = None,
    steer: StrPath | None = None,
    backbone: StrPath | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    device: str = "auto",
    progress: Progress = None,
) -> dict[str, Any]:
    """Trains into the folder `out`, or resumes there. Returns what `train --json` prints.

    The keywords are the options of `capsprout train`, and `settings` is its `--set`. Clips that
    cannot be read are left out, with a warning, and listed in the result's "skipped".
    """
    asked = request(
        config=config,
        out=out,
        videos=videos,
        features=features,
        labels=labels,
        classes=classes,
        captions=captions,
        corpus=paths(corpus),
        val=val,
        steer=steer,
        settings=changes(settings, seed=seed, backbone__model=model_name(backbone)),
        device=device,
    )
    with Reporter(progress) as reporter:
        return dict(json.loads(_native.train(asked, reporter)))


def transfer(
    run: StrPath,
    to: str,
    *,
    parallel: tuple[StrPath, StrPath] | None = None,
    target_text: StrPath | None = None,
    glossary: StrPath | None = None,
    translator: StrPath | None = None,
    text_encoder: StrPath | None = None,
    keep_unusable: bool = False,
    val: StrPath | None = None,
    features: StrPath | Iterable[StrPath] = (),
    captions: StrPath | None = None,
    config: StrPath | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    device: str = "auto",
    progress: Progress = None,
) -> dict[str, Any]:
    """Adds the language `to`, as `capsprout transfer` does, and returns what its --json prints."""
    asked = request(
        run=run,
        to=to,
        parallel=parallel,
        target_text=target_text,
        glossary=glossary,
        translator=model_name(translator),
        text_encoder=model_name(text_encoder),
        keep_unusable=keep_unusable,
        val=val,
        features=paths(features),
        captions=captions,
        config=config,
        settings=changes(settings, seed=seed),
        device=device,
    )
    with Reporter(progress) as reporter:
        return dict(json.loads(_native.transfer(asked, reporter)))


def score(
    captions: StrPath | Mapping[str, str] | Iterable[Row],
    references: StrPath | Mapping[str, str | Iterable[str]],
    *,
    language: str = "en",
    allow_missing: bool = False,
    scene_graph: bool = False,
    meteor_data: StrPath | None = None,
) -> dict[str, Any]:
    """What `score --json` prints. Each side is a file, or by id; `captions` may also be rows."""
    if not isinstance(captions, str | os.PathLike):
        captions = dict(captions) if isinstance(captions, Mapping) else _by_id(captions)
    if isinstance(references, Mapping):
        references = {
            clip: [own] if isinstance(own, str) else list(own) for clip, own in references.items()
        }
    asked = request(
        captions=captions,
        references=references,
        language=language,
        allow_missing=allow_missing,
        scene_graph=scene_graph,
        meteor_data=meteor_data,
    )
    return dict(json.loads(_native.score(asked)))


def _by_id(rows: Iterable[Row]) -> dict[str, str]:
    captions: dict[str, str] = {}
    for row in rows:
        if row["id"] in captions:
            raise UsageError(f"two rows have the id {row['id']!r}; keep one caption a clip")
        captions[row["id"]] = row["caption"]
    return captions


def subtitles(rows: Iterable[Row], format: Literal["vtt", "srt"] = "vtt") -> str:
    """The text of a subtitle file, from one video's rows of `caption(shots=True)` or a window."""
    listed = list(rows)
    if format not in ("vtt", "srt"):
        raise UsageError(f'{format!r} is no format of subtitles; use "vtt" or "srt"')
    if any("start" not in row for row in listed) or len({row["path"] for row in listed}) > 1:
        raise UsageError("subtitles need the rows of one video, captioned with shots or a window")
    return _native.subtitles(json.dumps(listed), format == "srt")

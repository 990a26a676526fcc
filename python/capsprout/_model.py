"""A trained captioner."""

import json
import os
from collections.abc import Iterable
from typing import Any, Literal, TypedDict

from . import _native
from ._arguments import Settings, StrPath, changes, model_name, request
from ._frames import paths_or_frames
from ._progress import Progress, Reporter
from .errors import UnreadableClipsError, UsageError

Detail = Literal["brief", "normal", "full"]


class _Always(TypedDict):
    id: str
    path: str | None
    caption: str
    label: str | None
    confidence: float


class Row(_Always, total=False):
    """A line of `caption --format jsonl`. A file has a `file_name`, and a segment its times."""

    file_name: str
    start: float
    end: float


class Model:
    """Any number of threads can caption with one at once. Its backbone is loaded once."""

    def __init__(self, run: StrPath, device: str = "auto", backbone: StrPath | None = None) -> None:
        self._arguments = (os.path.abspath(run), device, model_name(backbone))
        self._native = _native.Model(self._arguments[0], device)

    @classmethod
    def load(
        cls, run: StrPath, *, device: str = "auto", backbone: StrPath | None = None
    ) -> "Model":
        """Opens a run, or a folder that `pack` made. `backbone` is a folder with its backbone."""
        return cls(run, device, backbone)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"capsprout.Model.load({self._arguments[0]!r})"

    @property
    def languages(self) -> list[str]:
        """Its own language, and then those that `transfer` added."""
        return self._native.languages()

    def caption(
        self,
        clips: Any = None,
        *,
        features: StrPath | None = None,
        ids: Iterable[str] | None = None,
        labels: StrPath | None = None,
        classes: StrPath | None = None,
        segments: StrPath | None = None,
        language: str | None = None,
        route: Literal["best", "direct", "pipeline"] = "best",
        detail: Detail = "normal",
        window: float | None = None,
        shots: bool = False,
        report: StrPath | None = None,
        settings: Settings | None = None,
        skip_unreadable: bool = False,
        progress: Progress = None,
    ) -> list[Row]:
        """A row for each clip, in order. The keywords are the options of `capsprout caption`.

        `clips` is one clip or a list of them. A clip is a path, a PIL image, a uint8 RGB array of
        (height, width, 3) or (frames, height, width, 3), or a list of frames. A folder gives all
        the clips below it. Instead of `clips`, `features` names a store.

        If a clip cannot be read, the others are captioned and `UnreadableClipsError` is raised,
        unless `skip_unreadable`.
        """
        if sum([window is not None, shots, labels is not None, segments is not None]) > 1:
            raise UsageError("give only one of window, shots, labels and segments")
        options = dict(labels=labels, classes=classes, segments=segments, language=language)
        cuts = dict(window=window, shots=shots)
        asked = self._request(
            features,
            ids,
            settings,
            route=route,
            detail=detail,
            report=report,
            explain=False,
            **options,
            **cuts,
        )
        with Reporter(progress) as reporter:
            answer = self._native.caption(*_clips(clips, features, ids), asked, reporter)
        rows: list[Row] = _result(answer, skip_unreadable)
        return rows

    def explain(
        self,
        clips: Any = None,
        *,
        features: StrPath | None = None,
        ids: Iterable[str] | None = None,
        labels: StrPath | None = None,
        detail: Detail = "normal",
        settings: Settings | None = None,
        skip_unreadable: bool = False,
        progress: Progress = None,
    ) -> dict[str, dict[str, Any]]:
        """By id, each clip's concepts, trees and reasons, as `caption --explain --json`."""
        plain = dict(route="best", shots=False)
        asked = self._request(
            features, ids, settings, labels=labels, detail=detail, explain=True, **plain
        )
        with Reporter(progress) as reporter:
            answer = self._native.caption(*_clips(clips, features, ids), asked, reporter)
        explained: dict[str, dict[str, Any]] = _result(answer, skip_unreadable)
        return explained

    def pack(self, out: StrPath) -> None:
        """Copies what captions into a new folder, with a model card."""
        self._native.pack(out)

    def _request(
        self,
        features: StrPath | None,
        ids: Iterable[str] | None,
        settings: Settings | None,
        **options: object,
    ) -> str:
        listed = None if ids is None else [ids] if isinstance(ids, str) else [*map(str, ids)]
        changed = changes(settings, backbone__model=self._arguments[2])
        return request(features=features, ids=listed, settings=changed, **options)


def _clips(clips: Any, features: object, ids: object) -> tuple[list[Any], list[Any]]:
    if (clips is None) == (features is None) or (ids is not None and features is None):
        raise UsageError("give either clips, or features and perhaps ids")
    return ([], []) if clips is None else paths_or_frames(clips)


def _result(answer: str, skip_unreadable: bool) -> Any:
    result, skipped = json.loads(answer)
    if skipped and not skip_unreadable:
        raise UnreadableClipsError(skipped, result)
    return result

"""Shows a job's events: bars in a terminal or a notebook, and warnings as Python's."""

import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

from tqdm.auto import tqdm

from .errors import CapsproutWarning

Event = dict[str, Any]
Progress = bool | Callable[[Event], object] | None

# A stage that ends sooner shows no bar.
_DELAY_SECONDS = 0.5


class Reporter:
    """Takes events as JSON. With `progress=None`, it shows bars where somebody is watching."""

    def __init__(self, progress: Progress) -> None:
        if progress is None:
            progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._progress = progress
        self._bar: Any = None

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def __call__(self, text: str) -> None:
        event: Event = json.loads(text)
        if event["event"] == "warning":
            warnings.warn(event["text"], CapsproutWarning, stacklevel=3)
        if callable(self._progress):
            self._progress(event)
        elif self._progress:
            self._show(event)

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _show(self, event: Event) -> None:
        match event:
            case {"event": "stage", "name": name, "steps": 0}:
                self._close()
                self._bar = tqdm(desc=name, leave=False, bar_format="{desc}")
            case {"event": "stage", "name": name, "steps": steps}:
                self._close()
                self._bar = tqdm(desc=name, total=steps, leave=False, delay=_DELAY_SECONDS)
            case {"event": "progress", "done": done, "loss": loss} if self._bar is not None:
                if loss is not None:
                    self._bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
                self._bar.update(done - self._bar.n)
            case {"event": "note", "text": text}:
                tqdm.write(text, file=sys.stderr)
            case {"event": "iteration", "iteration": number, "loss": loss}:
                tqdm.write(f"iteration {number}: loss {loss:.3f}", file=sys.stderr)

"""Train a video captioner from one label a clip, and caption with it.

capsprout.train(videos="hmdb51/", out="run")
rows = capsprout.Model.load("run").caption(["new.mp4"])
"""

import os

from . import _native
from ._jobs import score, subtitles, train, transfer
from ._model import Model, Row
from ._progress import Event
from ._records import inspect, iterations, pseudo_sentences
from .errors import (
    CapsproutError,
    CapsproutWarning,
    ComputeError,
    FileError,
    InputError,
    MissingFileError,
    OutOfMemoryError,
    UnreadableClipsError,
    UsageError,
)

# candle's own pool spins while it waits, and it would count the cores again for every product.
os.environ.setdefault("CANDLE_NUM_THREADS", "1")
os.environ.setdefault("RAYON_NUM_THREADS", str(_native.cores()))

__version__ = _native.VERSION
__all__ = [
    "CapsproutError",
    "CapsproutWarning",
    "ComputeError",
    "Event",
    "FileError",
    "InputError",
    "MissingFileError",
    "Model",
    "OutOfMemoryError",
    "Row",
    "UnreadableClipsError",
    "UsageError",
    "inspect",
    "iterations",
    "pseudo_sentences",
    "score",
    "subtitles",
    "train",
    "transfer",
]

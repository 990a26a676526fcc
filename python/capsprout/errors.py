"""What can go wrong. Each message is the command's, with the cause and the fix."""

from pathlib import Path
from typing import Any


class CapsproutError(Exception):
    """The base of all capsprout's errors."""


class FileError(CapsproutError, OSError):
    """The system refused to read or write `path`."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


class MissingFileError(FileError, FileNotFoundError):
    """`path` is not there."""


class InputError(CapsproutError, ValueError):
    """The content of `path` is wrong, at `line` if that is known."""

    def __init__(self, message: str, path: Path | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.path = path
        self.line = line


class UsageError(CapsproutError, ValueError):
    """A setting or an argument is wrong, or the inputs do not fit together."""


class ComputeError(CapsproutError, RuntimeError):
    """A tensor operation failed, or training diverged."""


class OutOfMemoryError(ComputeError, MemoryError):
    """The GPU has too little memory."""


class UnreadableClipsError(CapsproutError):
    """`skipped` has a message for each clip that could not be read, and `result` has the rest."""

    def __init__(self, skipped: list[str], result: Any) -> None:
        super().__init__(skipped, result)
        self.skipped = skipped
        self.result = result

    def __str__(self) -> str:
        return f"{len(self.skipped)} clips could not be read; the first: {self.skipped[0]}"


class CapsproutWarning(UserWarning):
    """Something was skipped, added or left out."""

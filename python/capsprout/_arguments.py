"""Python's arguments, as the native part takes them."""

import json
import os
from collections.abc import Iterable, Mapping

StrPath = str | os.PathLike[str]
Settings = Mapping[str, str | int | float | bool]


def request(**arguments: object) -> str:
    return json.dumps(arguments, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    # NumPy's numbers and arrays, and pandas' columns.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"capsprout cannot take a {type(value).__name__} here")


def paths(given: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def model_name(named: StrPath | None) -> str | None:
    """A name on the hub, or a folder's whole path, so that it is found from any working folder."""
    if named is None:
        return None
    return os.path.realpath(named) if os.path.isdir(named) else os.fspath(named)


def changes(settings: Settings | None, **named: str | int | None) -> dict[str, str]:
    """Values as `--set` takes them. A `__` in a keyword stands for the dot of its key."""
    given = {key.replace("__", "."): value for key, value in named.items() if value is not None}
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in {**(settings or {}), **given}.items()
    }

"""Tells paths from pictures, and turns NumPy arrays and PIL images into bytes."""

import os
from typing import Any

from ._arguments import StrPath
from .errors import UsageError

# Width, height, and RGB or RGBA bytes.
Pixels = tuple[int, int, bytes]


def paths_or_frames(clips: Any) -> tuple[list[StrPath], list[list[Pixels]]]:
    """One of the two lists is empty."""
    is_one = _is_path(clips) or _is_image(clips) or _is_array(clips) and clips.ndim < 5
    listed = [clips] if is_one else list(clips)
    if all(map(_is_path, listed)):
        return listed, []
    if any(map(_is_path, listed)):
        raise UsageError("some clips are paths and some are not; give only paths, or only pictures")
    return [], [_frames(clip) for clip in listed]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_image(value: object) -> bool:
    return hasattr(value, "getbands")


def _is_array(value: object) -> bool:
    """An array of one dimension, such as a column of a DataFrame, is a list of clips."""
    return hasattr(value, "__array__") and getattr(value, "ndim", 0) > 1


def _frames(clip: Any) -> list[Pixels]:
    if _is_image(clip) or _is_array(clip) and clip.ndim < 4:
        return [_pixels(clip)]
    if not hasattr(clip, "__iter__"):
        raise TypeError(f"a clip is a path, a picture or frames, and not a {type(clip).__name__}")
    return [_pixels(frame) for frame in clip]


def _pixels(frame: Any) -> Pixels:
    if _is_image(frame):
        return _of_image(frame)
    if not _is_array(frame):
        raise TypeError(f"a frame is a NumPy array or a PIL image, not a {type(frame).__name__}")
    array = frame.__array__()
    if array.dtype != "uint8":
        raise UsageError(f"a frame holds {array.dtype}; give uint8, from 0 to 255")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise UsageError(f"a frame has the shape {array.shape}; give (height, width, 3), in RGB")
    height, width, channels = array.shape
    return width, height, (array.repeat(3, axis=2) if channels == 1 else array).tobytes()


def _of_image(image: Any) -> Pixels:
    from PIL.ImageOps import exif_transpose

    if image.mode.startswith(("I", "F")):
        raise UsageError(f"an image has the mode {image.mode}; give its path, or 8 bits a channel")
    is_transparent = "A" in image.getbands() or "transparency" in image.info
    upright = exif_transpose(image).convert("RGBA" if is_transparent else "RGB")
    return upright.width, upright.height, upright.tobytes()

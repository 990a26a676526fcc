"""Joins clips into videos, and counts the joins at which `caption --shots` begins a cue.

    python benches/shots.py RUN CLIPS...

Each of CLIPS has a folder for each class. A cut that a clip had already counts as a false one, and
a cut between two equal captions as a missed one.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from end_to_end import BUILT, output_of

TOLERANCE = 0.2
CLIPS_A_VIDEO = 8
WIDTH, HEIGHT, RATE = 320, 240, 25


def join(clips: list[Path], video: Path) -> list[float]:
    """Writes the video, and returns the times of its cuts."""
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24"]
    frames, ends = b"", []
    for clip in clips:
        decode = ["ffmpeg", "-v", "error", "-i", str(clip), "-t", "6"]
        decode += ["-vf", f"scale={WIDTH}:{HEIGHT},fps={RATE}", *raw, "-"]
        frames += subprocess.run(decode, capture_output=True, check=True).stdout
        ends.append(len(frames) / (3 * WIDTH * HEIGHT * RATE))
    encode = ["ffmpeg", "-v", "error", *raw, "-s", f"{WIDTH}x{HEIGHT}", "-r", str(RATE), "-i", "-"]
    encode += ["-preset", "veryfast", "-pix_fmt", "yuv420p", str(video)]
    subprocess.run(encode, input=frames, check=True)
    return ends[:-1]


def near(times: list[float], others: list[float]) -> int:
    return sum(any(abs(time - other) <= TOLERANCE for other in others) for time in times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--videos", type=int, default=5, help="for each of CLIPS")
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments = parser.parse_args()
    generator = random.Random(0)
    for folder in arguments.clips:
        classes = sorted(path for path in folder.iterdir() if path.is_dir())
        counts = {"cuts": 0, "found": 0, "false": 0}
        for _ in range(arguments.videos):
            chosen = generator.sample(classes, CLIPS_A_VIDEO)
            clips = [generator.choice(sorted(own.iterdir())) for own in chosen]
            with tempfile.TemporaryDirectory() as scratch:
                video = Path(scratch, "joined.mp4")
                cuts = join(clips, video)
                caption = (arguments.command, "caption", arguments.run, video, "--quiet")
                cues = json.loads(output_of(*caption, "--shots", "--json"))
            starts = [cue["start"] for cue in cues[1:]]
            counts["cuts"] += len(cuts)
            counts["found"] += near(cuts, starts)
            counts["false"] += len(starts) - near(starts, cuts)
        print(json.dumps({"clips": str(folder), **counts}), flush=True)


if __name__ == "__main__":
    main()

"""Times the extraction of one long video's segments, beside the same segments as files.

    python benches/segments.py --out runs/segments

It draws the video with ffmpeg, and uses the pixel backbone, so the time is that of reading clips.
It fails if the segments take over 1.3 times as long as the files, or get other features.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from end_to_end import BUILT, output_of

SEGMENT_SECONDS = 6
MOST_TIMES = 1.3


def ffmpeg(options: str, *last: str | Path) -> None:
    subprocess.run(["ffmpeg", "-loglevel", "error", *options.split(), *last], check=True)


def make_inputs(folder: Path, segments: int, size: str) -> None:
    """Each segment starts at a keyframe, so that its file holds the very same pictures."""
    (folder / "files").mkdir(parents=True)
    video, seconds = folder / "long.mp4", segments * SEGMENT_SECONDS
    ffmpeg(
        f"-f lavfi -i testsrc2=s={size}:r=25:d={seconds} -c:v libx264 -preset veryfast "
        f"-g {25 * SEGMENT_SECONDS} -sc_threshold 0",
        video,
    )
    cutting = f"-c copy -f segment -segment_time {SEGMENT_SECONDS} -reset_timestamps 1".split()
    ffmpeg("-i", video, *cutting, folder / "files" / "%05d.mp4")
    starts = range(0, seconds, SEGMENT_SECONDS)
    rows = [f"long,{start},{start + SEGMENT_SECONDS},pattern\n" for start in starts]
    (folder / "segments.csv").write_text("video,start,end,label\n" + "".join(rows))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def extract(command: Path, store: Path, *inputs: str | Path) -> dict[str, float]:
    start, cpu = time.monotonic(), cpu_seconds()
    options = ["--backbone", "capsprout/pixels", "--json", "--quiet"]
    options += ["--set", "streams.motion=false"]
    outcome = json.loads(output_of(command, "extract", *inputs, "--out", store, *options))
    return {
        "clips": outcome["added"],
        "seconds": round(time.monotonic() - start, 1),
        "cpu_seconds": round(cpu_seconds() - cpu, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist")
    parser.add_argument("--segments", type=int, default=600, help="of six seconds each")
    parser.add_argument("--size", default="128x72", help="of a frame")
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments = parser.parse_args()
    folder, command = arguments.out, arguments.command
    if folder.exists():
        parser.error(f"{folder} exists, and stored clips would not be extracted again")

    make_inputs(folder, arguments.segments, arguments.size)
    stores = [folder / "of-files", folder / "of-segments"]
    files = extract(command, stores[0], folder / "files")
    segments = extract(command, stores[1], folder / "long.mp4", "--labels", folder / "segments.csv")
    times = {key: round(segments[key] / files[key], 2) for key in ("seconds", "cpu_seconds")}
    print(json.dumps({"files": files, "segments": segments, "times": times}))
    if len({(store / "regions.npy").read_bytes() for store in stores}) > 1:
        sys.exit("the segments got other features than the files")
    if max(times.values()) > MOST_TIMES:
        sys.exit(f"the segments took over {MOST_TIMES} times as long as the files")


if __name__ == "__main__":
    main()

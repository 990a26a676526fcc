"""Times single calls of a loaded model beside one large batch, with the Python package.

    python benches/calls.py RUN CLIPS

It fails if a call costs over 1.1 times a clip of the batch in CPU time, ffmpeg's included, or if
eight threads get other captions than one.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import capsprout

MOST_TIMES = 1.1


def timed(work: Callable[[], list[capsprout.Row]]) -> tuple[list[str], dict[str, float]]:
    """The captions, and the time for each."""
    before, rows, after = os.times(), work(), os.times()
    cpu, seconds = sum(after[:4]) - sum(before[:4]), after.elapsed - before.elapsed
    cost = {"cpu_seconds": round(cpu / len(rows), 3), "seconds": round(seconds / len(rows), 3)}
    return [row["caption"] for row in rows], cost


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("clips", type=Path, help="a folder with videos below it")
    parser.add_argument("--count", type=int, default=32)
    arguments = parser.parse_args()
    paths = sorted(arguments.clips.rglob("*.mp4"))[: arguments.count]
    model = capsprout.Model.load(arguments.run)

    def single(path: Path) -> capsprout.Row:
        return model.caption(path, progress=False)[0]

    costs = {"first call": timed(lambda: [single(paths[0])])[1]}
    of_batch, costs["batch"] = timed(lambda: model.caption(paths, progress=False))
    of_calls, costs["calls"] = timed(lambda: list(map(single, paths)))
    with ThreadPoolExecutor(8) as pool:
        of_threads, costs["eight threads"] = timed(lambda: list(pool.map(single, paths)))
    times = {key: round(own / costs["batch"][key], 2) for key, own in costs["calls"].items()}
    print(json.dumps({**costs, "times": times}))
    if not of_batch == of_calls == of_threads:
        sys.exit("the captions differ")
    if times["cpu_seconds"] > MOST_TIMES:
        sys.exit(f"a call costs over {MOST_TIMES} times a clip of the batch")


if __name__ == "__main__":
    main()

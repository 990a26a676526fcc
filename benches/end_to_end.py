"""Trains, captions and scores with the built command, and reports time and peak memory.

    python benches/end_to_end.py DATA --out runs/weak
    python benches/end_to_end.py DATA --out runs/supervised --supervised
    python benches/end_to_end.py DATA --out runs/paper --config paper

DATA holds features/, labels.csv, captions-train.json, corpus.txt, refs-val.json,
refs-test.json (or refs-val.en.json and refs-test.en.json) and test.ids. Other arguments, such as
--set or --seed, go to `capsprout train`.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

BUILT = Path(__file__).parent.parent / "target" / "release" / "capsprout"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def specificity(scores: dict[str, Any]) -> str:
    """A table's cell: the share that find their clip first, and in the top ten."""
    return "{top1:.1f} / {top10:.1f}".format(**scores["specificity"])


def references(data: Path, split: str) -> Path:
    plain = data / f"refs-{split}.json"
    return plain if plain.exists() else data / f"refs-{split}.en.json"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a run folder that does not exist")
    parser.add_argument("--config", help="by default, the defaults")
    parser.add_argument("--corpus", default="corpus.txt", help="a file in DATA, shipped, or none")
    parser.add_argument("--labels", default="labels.csv", help="a file in DATA, or a whole path")
    parser.add_argument("--supervised", action="store_true")
    parser.add_argument("--command", type=Path, default=BUILT)
    parser.add_argument("--meteor-data", type=Path)
    arguments, for_training = parser.parse_known_args()
    data, run, command = arguments.data, arguments.out, arguments.command
    if run.exists():
        parser.error(f"{run} exists, and a resumed run would not be timed whole")

    features = ["--features", data / "features"]
    supervision = ["--labels", data / arguments.labels]
    if arguments.supervised:
        supervision = ["--captions", data / "captions-train.json"]
    inputs = [*features, *supervision, "--val", references(data, "val"), "--out", run]
    if arguments.corpus != "none":
        is_shipped = arguments.corpus == "shipped"
        inputs += ["--corpus", "shipped" if is_shipped else data / arguments.corpus]
    if arguments.config:
        inputs.append(arguments.config)

    start = time.monotonic()
    outcome = output_of(command, "train", *inputs, "--json", *for_training)
    captions = run / "test-captions.json"
    captions.write_text(
        output_of(command, "caption", run, *features, "--ids", data / "test.ids", "--json")
    )
    minutes = (time.monotonic() - start) / 60
    # Linux counts kibibytes, and macOS bytes.
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9

    meteor = ["--meteor-data", arguments.meteor_data] if arguments.meteor_data else []
    scores = output_of(command, "score", captions, references(data, "test"), "--json", *meteor)
    report = {"minutes": round(minutes, 2), "peak_gigabytes": round(gigabytes, 2)}
    report["cpu_minutes"] = round((usage.ru_utime + usage.ru_stime) / 60, 1)
    report["distinct_captions"] = len(set(json.loads(captions.read_text()).values()))
    print(json.dumps(report | {"test": json.loads(scores), "run": json.loads(outcome)}, indent=2))


if __name__ == "__main__":
    main()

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
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

BUILT = Path(__file__).parent.parent / "target" / "release" / "capsprout"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def output_and_unmapped_bytes(*command: str | Path) -> tuple[str, int]:
    """Also the most memory that no file backs, which is what must fit. It is 0 but on Linux."""
    most = 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output)
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            found = status.exists() and re.search(r"RssAnon:\s+(\d+)", status.read_text())
            most = max(most, 1024 * int(found[1]) if found else 0)
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return output.read(), most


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
    outcome, unmapped = output_and_unmapped_bytes(
        command, "train", *inputs, "--json", *for_training
    )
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
    report["unmapped_gigabytes"] = round(unmapped / 1e9, 2)
    report["cpu_minutes"] = round((usage.ru_utime + usage.ru_stime) / 60, 1)
    report["distinct_captions"] = len(set(json.loads(captions.read_text()).values()))
    print(json.dumps(report | {"test": json.loads(scores), "run": json.loads(outcome)}, indent=2))


if __name__ == "__main__":
    main()

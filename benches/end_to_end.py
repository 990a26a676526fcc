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
import os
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


def watched(*command: str | Path) -> tuple[str, int, float]:
    """Its output, and on Linux two figures: the most bytes that no file backs, which is what must
    fit, and the CPU seconds of its first thread, which does all that no pool shares out."""
    most, serial = 0, 0.0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output)
        thread = Path(f"/proc/{process.pid}/task/{process.pid}")
        while process.poll() is None:
            if thread.exists():
                found = re.search(r"RssAnon:\s+(\d+)", (thread / "status").read_text())
                most = max(most, 1024 * int(found[1]) if found else 0)
                ticks = (thread / "stat").read_text().rpartition(")")[2].split()[11:13]
                serial = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return output.read(), most, serial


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
    parser.add_argument("--threads", help="by default, all the cores")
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

    threads = ["--threads", arguments.threads] if arguments.threads else []
    for_training += threads

    start = time.monotonic()
    outcome, unmapped, serial = watched(command, "train", *inputs, "--json", *for_training)
    captions, test = run / "test-captions.json", ["--ids", data / "test.ids", "--json", *threads]
    captions.write_text(output_of(command, "caption", run, *features, *test))
    minutes = (time.monotonic() - start) / 60
    # Linux counts kibibytes, and macOS bytes.
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9

    meteor = ["--meteor-data", arguments.meteor_data] if arguments.meteor_data else []
    scores = output_of(command, "score", captions, references(data, "test"), "--json", *meteor)
    report = {"minutes": round(minutes, 2), "peak_gigabytes": round(gigabytes, 2)}
    report["unmapped_gigabytes"] = round(unmapped / 1e9, 2)
    report["cpu_minutes"] = round((usage.ru_utime + usage.ru_stime) / 60, 2)
    report["serial_seconds"] = round(serial, 1)
    report["distinct_captions"] = len(set(json.loads(captions.read_text()).values()))
    print(json.dumps(report | {"test": json.loads(scores), "run": json.loads(outcome)}, indent=2))


if __name__ == "__main__":
    main()

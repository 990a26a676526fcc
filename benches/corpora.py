"""Makes the table of docs/results.md on runs without a corpus of their own, and times the writer.

    python benches/corpora.py DATA --out runs

DATA holds clips/msrvtt/ (train/, labels.csv, test/, refs-test.json) and corpora/coco-val2017.txt.
It fails if writing a corpus takes over 15 minutes.
"""

import json
import sys
from pathlib import Path

from classes import bench_and_data
from end_to_end import output_of

MOST_MINUTES = 15


def minutes_of_writing(run: Path) -> float:
    events = [json.loads(line) for line in (run / "events.jsonl").read_text().splitlines()]
    start = next(own for own in events if own.get("name", "").startswith("writing a corpus"))
    end = next(own for own in events if "written.txt" in json.dumps(own))
    return float(end["time"] - start["time"]) / 60


def main() -> None:
    bench, root = bench_and_data(__doc__)
    data = root / "clips/msrvtt"
    inputs: list[str | Path] = ["--videos", data / "train", "--labels", data / "labels.csv"]
    inputs += ["--features", bench.store("clips-train", data / "train")]
    test, coco = bench.store("foreign", data / "test"), root / "corpora/coco-val2017.txt"
    print("| Corpus | Detail | CIDEr | Specificity | Words |\n" + "|---" * 5 + "|")
    for run, corpus in [("ship", []), ("written", ["written"]), ("coco", [str(coco)])]:
        options = [f"--corpus={own}" for own in corpus]
        output_of(bench.command, "train", *inputs, *options, "--out", bench.out / run)
        for detail in ["normal"] if corpus else ["normal", "brief", "full"]:
            captions = bench.captions(run, test, "--detail", detail)
            words = sum(len(own["caption"].split()) for own in captions) / len(captions)
            cells = [run, detail, *bench.scores(captions, data / "refs-test.json"), f"{words:.1f}"]
            print("|", " | ".join(cells), "|", flush=True)
    minutes = minutes_of_writing(bench.out / "written")
    print(f"\nWriting took {minutes:.1f} minutes")
    if minutes > MOST_MINUTES:
        sys.exit(f"that is over {MOST_MINUTES}")


if __name__ == "__main__":
    main()

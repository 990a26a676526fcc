"""Times a run with ten times the clips, and one with ten times the corpus, beside the plain one.

    python benches/scale.py DATA --out runs/scale

DATA is as for end_to_end.py, which makes each run and gets any other arguments. The clips and the
sentences are repeated, so only time and memory mean anything. Have the text vectors cached first.
"""

import argparse
import ast
import json
import sys
from pathlib import Path

from end_to_end import output_of

TIMES = 10


def repeat_array(source: Path, target: Path) -> None:
    content = source.read_bytes()
    start = 10 + int.from_bytes(content[8:10], "little")
    fields = ast.literal_eval(content[10:start].decode())
    fields["shape"] = (TIMES * fields["shape"][0], *fields["shape"][1:])
    with target.open("wb") as file:
        file.write(content[:10] + repr(fields).encode().ljust(start - 11) + b"\n")
        file.writelines([content[start:]] * TIMES)


def repeat_clips(data: Path, larger: Path) -> None:
    def copies(lines: list[str]) -> list[str]:
        return lines + [f"copy{copy}-{line}" for copy in range(1, TIMES) for line in lines]

    store = larger / "features"
    store.mkdir()
    (store / "features.toml").symlink_to(data / "features" / "features.toml")
    for name in ("frames.npy", "regions.npy"):
        repeat_array(data / "features" / name, store / name)
    ids = (data / "features" / "ids.txt").read_text().splitlines()
    (store / "ids.txt").write_text("\n".join(copies(ids)))
    header, *labels = (data / "labels.csv").read_text().splitlines()
    (larger / "labels.csv").write_text("\n".join([header, *copies(labels)]))


def repeat_corpus(data: Path, larger: Path) -> None:
    (larger / "corpus.txt").write_text((data / "corpus.txt").read_text() * TIMES)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist")
    arguments, for_each_run = parser.parse_known_args()
    data, plain = arguments.data.resolve(), None
    for name, enlarge in [("plain", None), ("corpus", repeat_corpus), ("clips", repeat_clips)]:
        inputs = arguments.out / name / "data"
        inputs.mkdir(parents=True)
        if enlarge:
            enlarge(data, inputs)
        for path in (path for path in data.iterdir() if not (inputs / path.name).exists()):
            (inputs / path.name).symlink_to(path)
        script = (sys.executable, Path(__file__).with_name("end_to_end.py"), inputs)
        report = json.loads(output_of(*script, "--out", inputs.with_name("run"), *for_each_run))
        plain = plain or report["minutes"]
        row = {"name": name, "times": round(report["minutes"] / plain, 1)}
        row |= {key: report[key] for key in ("minutes", "peak_gigabytes", "unmapped_gigabytes")}
        print(json.dumps(row | {"iterations": len(report["run"]["iterations"])}), flush=True)


if __name__ == "__main__":
    main()

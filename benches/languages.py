"""Makes the tables of other languages in docs/results.md, from the runs of results.py.

    python benches/languages.py DATA --out runs [--ablations]

DATA is as for results.py. Its flickr8k/ also has parallel.{en,de,fr}, parallel-zh.{en,zh},
text.{de,zh} and refs-{val,test}.LANG.json, and its msrvtt/italian/ has parallel.{en,it},
refs-test.json and test.ids. Rows that --out already has are not run again, and a language's
translator is trained once.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from end_to_end import BUILT, output_of, specificity


class Row(NamedTuple):
    name: str
    title: str
    language: str = "de"
    run: str = "flickr-supervised"
    settings: tuple[str, ...] = ()
    has_pairs: bool = True


NO_CHOICE = ("injection.pool_weight=0",)
NO_NATIVE = (*NO_CHOICE, "injection.native_sentences=0")
FROZEN = (*NO_NATIVE, "injection.tune=false")
PAPER = (
    *FROZEN,
    "injection.decoder_epochs=0",
    "injection.pseudo_epochs=5",
    "injection.adversarial_epochs=10",
)
CYCLE = (*PAPER, "mce.enabled=false")
L1 = (*CYCLE, "injection.pseudo_epochs=15", "injection.adversarial_epochs=0")
GERMAN = Row("de", "German")
MAIN = [
    Row("de-text", "German, with no parallel text", has_pairs=False),
    Row("zh-text", "Chinese, with no parallel text", "zh", has_pairs=False),
    Row(
        "de-weak-text", "German, from one label and no parallel text", run="flickr", has_pairs=False
    ),
    GERMAN,
    Row("zh", "Chinese", "zh"),
    Row("fr", "French", "fr"),
]
ABLATIONS = [
    GERMAN,
    Row("de-weak", "German, from one label an image", run="flickr"),
    Row("it-weak", "Italian, from the default MSR-VTT run", "it", "default"),
    Row("l1", "German: the L1 loss alone", settings=L1),
    Row("adversarial", "+ adversarial", settings=(*CYCLE, "injection.cycle=0")),
    Row("cycle", "+ cycle", settings=CYCLE),
    Row("mce", "+ MCE", settings=PAPER),
    Row("decoder", "+ the loss through the decoder", settings=FROZEN),
    Row("tuned", "+ tuning the MCE and the decoder", settings=NO_NATIVE),
    Row("native", "+ native sentences", settings=NO_CHOICE),
]
ROWS = {row.name: row for row in MAIN + ABLATIONS}


def inputs_of(row: Row, data: Path) -> tuple[list[str | Path], Path, Path, Path]:
    """The arguments of `transfer`, the features, the test ids and their references."""
    language = row.language
    if language == "it":
        folder = data / "msrvtt" / "italian"
        parallel: list[str | Path] = ["--parallel", folder / "parallel.en", folder / "parallel.it"]
        return parallel, folder.parent / "features", folder / "test.ids", folder / "refs-test.json"
    folder, stem = data / "flickr8k", "parallel-zh" if language == "zh" else "parallel"
    options: list[str | Path] = ["--parallel", folder / f"{stem}.en", folder / f"{stem}.{language}"]
    options = options if row.has_pairs else []
    options += ["--val", folder / f"refs-val.{language}.json"]
    if (folder / f"text.{language}").exists():
        options += ["--target-text", folder / f"text.{language}"]
    return options, folder / "features", folder / "test.ids", folder / f"refs-test.{language}.json"


def cost_of(*command: str | Path) -> dict[str, float]:
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[1]} failed")
    return {
        "seconds": round(time.monotonic() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gigabytes": round(usage.ru_maxrss * 1024 / 1e9, 2),
    }


def measure(row: Row, data: Path, out: Path, command: Path) -> dict[str, dict[str, float]]:
    run = out / f"language-{row.name}"
    if not run.exists():
        shutil.copytree(out / row.run, run)
    options, features, ids, references = inputs_of(row, data)
    first = out / f"language-{row.language}" / "languages" / row.language
    if row.name != row.language and row.has_pairs and (first / "translator.json").exists():
        options += ["--translator", first]
    options += [part for setting in row.settings for part in ("--set", setting)]
    options += ["--keep-unusable"] if row.settings else []
    figures = {"transfer": cost_of(command, "transfer", run, "--to", row.language, *options)}
    # The ablation is of the direct route, however badly that does.
    for route, flags in [
        ("default", ["--direct"] if row.settings else []),
        ("pipeline", ["--pipeline"]),
    ]:
        caption = (command, "caption", run, "--features", features, "--language", row.language)
        captions = run / f"test-{route}.json"
        captions.write_text(output_of(*caption, *flags, "--ids", ids, "--json"))
        score = (command, "score", captions, references, "--language", row.language, "--json")
        figures[route] = json.loads(output_of(*score))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--ablations", action="store_true", help="make the second table")
    parser.add_argument("--rows", nargs="+", choices=ROWS, help="make only these")
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments = parser.parse_args()
    print("| Run | BLEU-4 | ROUGE-L | CIDEr | The pipeline's CIDEr | Specificity | Minutes | GB |")
    print("|---" * 8 + "|")
    table = ABLATIONS if arguments.ablations else MAIN
    for row in [ROWS[name] for name in arguments.rows or ()] or table:
        report = arguments.out / f"language-{row.name}.json"
        if not report.exists():
            figures = measure(row, arguments.data, arguments.out, arguments.command)
            report.write_text(json.dumps(figures, indent=2))
        figures = json.loads(report.read_text())
        scores = [figures["default"][name] for name in ("bleu4", "rouge_l", "cider")]
        cells = [f"{score:.1f}" for score in (*scores, figures["pipeline"]["cider"])]
        cost = figures["transfer"]
        cells += [specificity(figures["default"]), f"{cost['seconds'] / 60:.1f}"]
        cells.append(f"{cost['peak_gigabytes']:.1f}")
        print("| " + " | ".join([row.title, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()

"""Makes the captioning tables of docs/results.md: each row is one run of end_to_end.py.

    python benches/results.py DATA --out runs --meteor-data coco [--ablations]

DATA holds msrvtt/ and flickr8k/, each as end_to_end.py describes, and clips/kinetics20/ with a
folder for each class. Rows that --out already has are not run again.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from end_to_end import BUILT, output_of, specificity


class Row(NamedTuple):
    name: str
    title: str
    options: str = ""
    data: str = "msrvtt"


def changed(*settings: str) -> str:
    return " ".join(f"--set {setting}" for setting in settings)


WITHOUT_POOL = changed(
    "trees.selection=none",
    "captioner.pool_weight=0",
    "refine.preference=0",
    "refine.corpus_sentences=0",
    "refine.guided_beam=0",
)
ON_STREAMS = "--supervised " + changed("captioner.encoder=streams", "refine.iterations=3")
TRANSFORMER, NO_MCE = changed("captioner.decoder=transformer"), changed("mce.enabled=false")
MAIN = [
    Row("default", "Default"),
    Row("actions", "Action labels alone", "--labels {out}/actions.csv"),
    Row("added", "With Kinetics and Flickr8k added", "--config {out}/added.toml"),
    Row("flickr", "Flickr8k", "--corpus parallel.en --labels {out}/flickr.csv", "flickr8k"),
    Row(
        "flickr-supervised", "Flickr8k, supervised", "--corpus parallel.en --supervised", "flickr8k"
    ),
]
ABLATIONS = [
    MAIN[0],
    Row("seed-1", "Default, seed 1", "--seed 1"),
    Row("seed-2", "Default, seed 2", "--seed 2"),
    Row("paper", "`paper`", "--config paper"),
    Row("labels-only", "`labels-only`", "--config labels-only"),
    Row("no-labels", "No labels", changed("labels.ignore=true")),
    Row("supervised", "Supervised, 20 captions a clip", "--supervised"),
    Row("lstm", "Supervised LSTM on the streams", f"{ON_STREAMS} {NO_MCE}"),
    Row("lstm-mce", "Supervised LSTM with the MCE", ON_STREAMS),
    Row(
        "transformer",
        "Supervised Transformer on the streams",
        f"{ON_STREAMS} {TRANSFORMER} {NO_MCE}",
    ),
    Row("transformer-mce", "Supervised Transformer with the MCE", f"{ON_STREAMS} {TRANSFORMER}"),
    Row("no-rotate", "Without RotatE", changed("trees.rotate=false")),
    Row("no-consistency", "Without spatial consistency", changed("trees.consistency=0")),
    Row("no-gcn", "Without the GCN", changed("captioner.graph_layers=0")),
    Row("no-selection", "Without selection", WITHOUT_POOL),
    Row("no-iteration", "Without iteration", changed("refine.iterations=2")),
    Row("conllu", "The corpus as spaCy parsed it", "--corpus corpus.conllu.gz"),
    Row("shipped", "The shipped corpus", "--corpus shipped"),
    Row("third", "A third of the clips", "--labels {out}/third.csv"),
]
ROWS = {row.name: row for row in MAIN + ABLATIONS}


def write_inputs(data: Path, out: Path, command: Path) -> None:
    """The labels and the config that some rows need."""
    for name, folder, corpus, options in [
        ("actions.csv", data / "msrvtt", "corpus.txt", ["--set", "labels.draw_actions=true"]),
        ("flickr.csv", data / "flickr8k", "parallel.en", []),
    ]:
        if not (out / name).exists():
            draw = ("labels", folder / "captions-train.json", "--corpus", folder / corpus)
            (out / name).write_text(output_of(command, *draw, *options))
    header, *labels = (data / "msrvtt" / "labels.csv").read_text().splitlines(keepends=True)
    (out / "third.csv").write_text("".join([header, *labels[::3]]))
    added = {
        "kinetics": {"videos": data / "clips" / "kinetics20", "features": out / "kinetics-store"},
        "flickr": {"features": data / "flickr8k" / "features", "labels": out / "flickr.csv"},
    }
    with (out / "added.toml").open("w") as config:
        for name, paths in added.items():
            config.write(f'[[data]]\nname = "{name}"\n')
            config.writelines(f"{key} = {json.dumps(str(path))}\n" for key, path in paths.items())


def table_line(title: str, report: Path) -> str:
    figures = json.loads(report.read_text())
    scores = [f"{figures['test'][name]:.1f}" for name in ("bleu4", "meteor", "rouge_l", "cider")]
    iterations, best = figures["run"]["iterations"], figures["run"]["best_iteration"]
    cells = [title, *scores, specificity(figures["test"]), figures["distinct_captions"]]
    cells += [f"{iterations[best - 1]['validation_cider']:.1f}", f"{best} of {len(iterations)}"]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--ablations", action="store_true", help="make the second table")
    parser.add_argument("--rows", nargs="+", choices=ROWS, help="make only these")
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments, for_each_row = parser.parse_known_args()
    data, out = arguments.data.resolve(), arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    write_inputs(data, out, arguments.command)

    scores = "BLEU-4 | METEOR | ROUGE-L | CIDEr | Specificity"
    print(f"| Run | {scores} | Distinct | Validation | Kept iteration |\n" + "|---" * 9 + "|")
    table = ABLATIONS if arguments.ablations else MAIN
    for row in [ROWS[name] for name in arguments.rows or ()] or table:
        run, report = out / row.name, out / f"{row.name}.json"
        if not report.exists():
            if (run / "run.json").exists():
                shutil.rmtree(run)
            options = [option.format(out=out) for option in row.options.split()]
            script = (sys.executable, Path(__file__).with_name("end_to_end.py"), data / row.data)
            options += ["--out", run, "--command", arguments.command, *for_each_row]
            report.write_text(output_of(*script, *options))
        print(table_line(row.title, report), flush=True)


if __name__ == "__main__":
    main()

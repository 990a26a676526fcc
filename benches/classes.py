"""Makes the table of docs/results.md on class folders, beside logistic regression.

    python benches/classes.py DATA --out runs

It needs scikit-learn and ffmpeg. DATA holds:

    aerial/            train/ and test/ in class folders, corpus.txt, refs-test.json, patterns.json
    jhmdb/             train/ and test/ in class folders, patterns.json
    clips/kinetics20/  class folders; the first two clips of each are held out
    clips/msrvtt/      test/, which is of no class, and refs-test.json

patterns.json has a regular expression for each class. A caption names its class if that class's
alone matches. Without the file, it must have every word of the name, in any inflection.
"""

import argparse
import json
import re
import subprocess
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from end_to_end import BUILT, output_of, specificity
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

Caption = dict[str, Any]
LEAST_CONFIDENCES = [0.0, 0.5, 0.7, 0.9]


class Row(NamedTuple):
    name: str
    title: str
    data: str
    options: tuple[str, ...] = ()
    has_corpus: bool = False


ROWS = [
    Row("aerial", "Aerial photos, with a corpus", "aerial", has_corpus=True),
    Row("unlabelled", "The same, labels ignored", "aerial", ("--set", "labels.ignore=true"), True),
    Row("no-corpus", "Aerial photos, no corpus", "aerial"),
    Row("jhmdb", "JHMDB", "jhmdb"),
    Row("kinetics", "Kinetics", "kinetics"),
]


def split_kinetics(classes: Path, out: Path) -> Path:
    for folder in sorted(classes.resolve().iterdir()):
        for number, clip in enumerate(sorted(folder.iterdir())):
            link = out / ("test" if number < 2 else "train") / folder.name / clip.name
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(clip)
    return out


def patterns_of(data: Path) -> dict[str, str]:
    if (data / "patterns.json").exists():
        return dict(json.loads((data / "patterns.json").read_text()))

    def has(word: str) -> str:
        stem = re.sub(r"(.)\1$", r"\1", re.sub(r"(ing|es|s|e)$", "", word))
        return f"(?=.*{' ?'.join(stem)})"

    names = [folder.name for folder in (data / "train").iterdir()]
    return {name: "^" + "".join(map(has, name.split("_"))) for name in names}


def named(caption: Caption, patterns: dict[str, str]) -> set[str]:
    return {
        name for name, own in patterns.items() if re.search(rf"\b(?:{own})", caption["caption"])
    }


def classes_of(folder: Path) -> dict[str, str]:
    return {clip.stem: clip.parent.name for clip in folder.glob("*/*")}


def regression(stores: list[Path], truths: list[dict[str, str]]) -> float:
    """The share of test clips that is right, from the centred mean of their frames' vectors."""

    def unit(vectors: Any) -> Any:  # noqa: ANN401
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    train, test = (unit(unit(np.load(own / "frames.npy").astype("f")).mean(1)) for own in stores)
    ids = [(store / "ids.txt").read_text().split() for store in stores]
    known, wanted = ([truth[clip] for clip in own] for truth, own in zip(truths, ids, strict=True))
    model = LogisticRegression(C=30, max_iter=1000).fit(unit(train - train.mean(0)), known)
    return 100 * float(model.score(unit(test - train.mean(0)), wanted))


class Bench(NamedTuple):
    command: Path
    out: Path

    def store(self, name: str, clips: Path) -> Path:
        store = self.out / "features" / name
        output_of(self.command, "extract", clips, "--out", store)
        return store

    def captions(self, run: str, store: Path, *options: str | Path) -> list[Caption]:
        inputs = ("--features", store, *options)
        lines = output_of(self.command, "caption", self.out / run, *inputs, "--format", "jsonl")
        return [json.loads(line) for line in lines.splitlines()]

    def scores(self, captions: list[Caption], references: Path) -> list[str]:
        """CIDEr and specificity, among the clips that have captions."""
        if not references.exists():
            return ["", ""]
        path = self.out / "captions.json"
        path.write_text(json.dumps({row["id"]: row["caption"] for row in captions}))
        options = ("--json", "--allow-missing")
        scores = json.loads(output_of(self.command, "score", path, references, *options))
        return [f"{scores['cider']:.1f}", specificity(scores)]

    def cells(self, row: Row, data: Path) -> list[str]:
        parts = ["train", "test"]
        stores = [self.store(f"{row.data}-{part}", data / part) for part in parts]
        truths, patterns = [classes_of(data / part) for part in parts], patterns_of(data)
        inputs: list[str | Path] = [
            "--videos",
            data / "train",
            "--features",
            stores[0],
            *row.options,
        ]
        inputs += ["--corpus", data / "corpus.txt"] if row.has_corpus else []
        output_of(self.command, "train", *inputs, "--out", self.out / row.name)
        labels = self.out / "labels.json"
        labels.write_text(json.dumps(truths[1]))
        free = self.captions(row.name, stores[1])
        told = self.captions(row.name, stores[1], "--labels", labels)
        right, right_if_told = (
            [named(own, patterns) == {truths[1][own["id"]]} for own in found]
            for found in (free, told)
        )
        area = roc_auc_score(right, [own["confidence"] for own in free])
        shares = [100 * np.mean(right), regression(stores, truths), 100 * np.mean(right_if_told)]
        scores = self.scores(free, data / "refs-test.json")
        return [row.title, *(f"{share:.1f}" for share in shares), f"{area:.2f}", *scores]


def bench_and_data(description: str | None) -> tuple[Bench, Path]:
    """From the command line."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments = parser.parse_args()
    return Bench(arguments.command, arguments.out), arguments.data


def sit_and_stand(bench: Bench, data: Path) -> str:
    """How often those two are named, and how often the right ones swap when played backwards."""
    truths, patterns = classes_of(data / "test"), patterns_of(data)
    other, backwards = {"sit": "stand", "stand": "sit"}, bench.out / "backwards"
    backwards.mkdir(exist_ok=True)
    clips = [clip for name in other for clip in (data / "test" / name).iterdir()]
    for clip in clips:
        options = ("-vf", "reverse", "-crf", "18", backwards / clip.name)
        subprocess.run(["ffmpeg", "-loglevel", "error", "-y", "-i", clip, *options], check=True)
    forwards, reversed_ = (
        {own["id"]: named(own, patterns) for own in bench.captions("jhmdb", store)}
        for store in (bench.store("jhmdb-test", data / "test"), bench.store("backwards", backwards))
    )
    right = [clip.stem for clip in clips if forwards[clip.stem] == {truths[clip.stem]}]
    swapped = sum(reversed_[clip] == {other[truths[clip]]} for clip in right)
    return f"Sit and stand: {len(right)} of {len(clips)} are right, and {swapped} swap backwards"


def doubts(bench: Bench, data: Path) -> Iterator[str]:
    """How often JHMDB's captions are right at each confidence, and its worst classes."""
    truths, patterns = classes_of(data / "test"), patterns_of(data)
    captions = bench.captions("jhmdb", bench.store("jhmdb-test", data / "test"))
    right = {own["id"]: named(own, patterns) == {truths[own["id"]]} for own in captions}
    with_class = [own for own in captions if own["label"]]
    yield f"{len(captions) - len(with_class)} of {len(captions)} get no class"
    for band, least in enumerate(LEAST_CONFIDENCES, 1):
        inside = [own for own in with_class if bisect(LEAST_CONFIDENCES, own["confidence"]) == band]
        count = sum(right[own["id"]] for own in inside)
        yield f"From a confidence of {least}: {count} of {len(inside)} are right"
    of_class = {name: [own for own in captions if truths[own["id"]] == name] for name in patterns}
    counts = {name: sum(right[own["id"]] for own in found) for name, found in of_class.items()}
    for name in sorted(counts, key=lambda name: counts[name] / len(of_class[name]))[:3]:
        others = Counter(own["label"] for own in of_class[name] if not right[own["id"]])
        yield f"{name}: {counts[name]} of {len(of_class[name])} are right; else {dict(others)}"


def main() -> None:
    bench, data = bench_and_data(__doc__)
    folders = {"aerial": data / "aerial", "jhmdb": data / "jhmdb"}
    folders["kinetics"] = split_kinetics(data / "clips/kinetics20", bench.out / "kinetics-clips")
    print("| Run | Names its class | Regression | With `--labels` | AUC | CIDEr | Specificity |")
    print("|---" * 7 + "|")
    for row in ROWS:
        print("|", " | ".join(bench.cells(row, folders[row.data])), "|", flush=True)

    foreign = bench.captions("jhmdb", bench.store("foreign", data / "clips/msrvtt/test"))
    patterns = patterns_of(folders["jhmdb"])
    share = 100 * np.mean([bool(named(own, patterns)) for own in foreign])
    cider, _ = bench.scores(foreign, data / "clips/msrvtt/refs-test.json")
    print(f"\nThe JHMDB run on other clips: {share:.1f}% name one of its classes, at CIDEr {cider}")
    print(sit_and_stand(bench, folders["jhmdb"]), *doubts(bench, folders["jhmdb"]), sep="\n")


if __name__ == "__main__":
    main()

"""spaCy's parser and pycocoevalcap's metrics. Each is imported only by its own row."""

import json
import re
import shutil
from pathlib import Path

from peers import Peer, Setting, require

CHECKED_SENTENCES = 1000
# The Treebank tokenizer splits these, and the peer runs without it, since it needs Java.
SPLIT_WORDS = re.compile(r"\b(can|gon|wan|got|gim|lem)(not|na|ta|me)\b")


def write_corpus(data: Path, folder: Path) -> None:
    shutil.copy(data / "msrvtt" / "corpus.txt", folder)


def parse(setting: Setting) -> Peer:
    """The models differ, so the check is that they mostly agree on words and their classes."""
    import spacy

    model = spacy.load("en_core_web_md", exclude=["ner"])
    lines = (setting.folder / "corpus.txt").read_text().splitlines()
    blocks = (setting.folder / "corpus.conllu").read_text().split("\n\n")[:CHECKED_SENTENCES]
    ours = [[row.split("\t") for row in block.split("\n") if row[0] != "#"] for block in blocks]
    texts = (" ".join(row[1] for row in rows) for rows in ours)
    same = [
        (row[1], row[3]) == (word.text, word.pos_)
        for rows, words in zip(ours, model.pipe(texts), strict=True)
        for row, word in zip(rows, words, strict=False)
    ]
    require(sum(same) > 0.9 * len(same), f"{sum(same)} of {len(same)} tags are alike")
    return Peer({"spaCy": lambda: sum(map(len, model.pipe(lines, batch_size=256)))})


def write_captions(data: Path, folder: Path) -> None:
    """Each test clip's first reference is scored against its others."""

    def plain(caption: str) -> str:
        return " ".join(re.findall("[a-z]+", SPLIT_WORDS.sub(r"\1 \2", caption.lower())))

    given = json.loads((data / "msrvtt" / "refs-test.json").read_text())
    captions = {clip: list(filter(None, map(plain, own))) for clip, own in given.items()}
    for name, part in [("hypotheses", slice(1)), ("references", slice(1, None))]:
        chosen = {clip: own[part] for clip, own in captions.items()}
        (folder / f"{name}.json").write_text(json.dumps(chosen))


def score(setting: Setting) -> Peer:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    sides = [
        json.loads((setting.folder / f"{name}.json").read_text())
        for name in ("references", "hypotheses")
    ]

    def scores() -> list[float]:
        bleu = Bleu(4).compute_score(*sides, verbose=0)[0]
        others = (metric().compute_score(*sides)[0] for metric in (Rouge, Cider))
        return [100 * found for found in (bleu[0], bleu[3], *others)]

    setting.check(scores(), 1e-6)
    return Peer({"pycocoevalcap": scores})

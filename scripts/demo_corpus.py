"""Writes corpora/demo.en.conllu: sentences from templates, with their parses.

    python scripts/demo_corpus.py > corpora/demo.en.conllu

Every sprite does everything everywhere, so the corpus gives no hint of who acts in a clip.
"""

from itertools import product
from typing import NamedTuple

SPRITES = ["dog", "cat", "bird", "robot"]
ACTIONS = [("jump", "jumping"), ("run", "running"), ("spin", "spinning")]
PLACES = [("in", "park"), ("on", "beach"), ("on", "street"), ("in", "kitchen")]
VERB_POSITION = 4


class Word(NamedTuple):
    form: str
    lemma: str
    tag: str
    treebank_tag: str
    head: int
    relation: str


def sentence(actor: str, action: tuple[str, str], phrases: list[tuple[str, str]]) -> str:
    lemma, participle = action
    words = [
        Word("a", "a", "DET", "DT", 2, "det"),
        Word(actor, actor, "NOUN", "NN", VERB_POSITION, "nsubj"),
        Word("is", "be", "AUX", "VBZ", VERB_POSITION, "aux"),
        Word(participle, lemma, "VERB", "VBG", 0, "root"),
    ]
    for preposition, noun in phrases:
        position = len(words) + 3
        words += [
            Word(preposition, preposition, "ADP", "IN", position, "case"),
            Word("a", "a", "DET", "DT", position, "det"),
            Word(noun, noun, "NOUN", "NN", VERB_POSITION, "obl"),
        ]
    lines = ["# text = " + " ".join(word.form for word in words)]
    for number, word in enumerate(words, 1):
        cells = [number, *word[:4], "_", word.head, word.relation, "_", "_"]
        lines.append("\t".join(map(str, cells)))
    return "\n".join(lines) + "\n"


def main() -> None:
    for actor, (turn, action) in product(SPRITES, enumerate(ACTIONS)):
        others = [sprite for sprite in SPRITES if sprite != actor]
        for other in others:
            print(sentence(actor, action, [("near", other)]))
        for number, place in enumerate(PLACES):
            print(sentence(actor, action, [place]))
            print(sentence(actor, action, [("near", others[(turn + number) % 3]), place]))


if __name__ == "__main__":
    main()

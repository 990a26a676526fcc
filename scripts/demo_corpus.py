"""Writes the demo's text from templates: sentences with their parses, and parallel text.

    python scripts/demo_corpus.py > corpora/demo.en.conllu
    python scripts/demo_corpus.py en > corpora/demo-parallel.en.txt
    python scripts/demo_corpus.py es > corpora/demo-parallel.es.txt

Every sprite does everything everywhere, so the corpus gives no hint of who acts in a clip.
"""

import sys
from itertools import product
from typing import NamedTuple

SPRITES = ["dog", "cat", "bird", "robot"]
ACTIONS = [("jump", "jumping"), ("run", "running"), ("spin", "spinning")]
PLACES = [("in", "park"), ("on", "beach"), ("on", "street"), ("in", "kitchen")]
VERB_POSITION = 4
SPANISH = {
    "dog": "un perro",
    "cat": "un gato",
    "bird": "un pájaro",
    "robot": "un robot",
    "jumping": "saltando",
    "running": "corriendo",
    "spinning": "girando",
    "park": "un parque",
    "beach": "una playa",
    "street": "una calle",
    "kitchen": "una cocina",
    "near": "cerca de",
    "in": "en",
    "on": "en",
}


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


def parallel_line(language: str, actor: str, action: str, phrases: list[tuple[str, str]]) -> str:
    if language == "en":
        words = [f"a {actor} is {action}", *(f"{link} a {noun}" for link, noun in phrases)]
    else:
        words = [SPANISH[actor], "está", SPANISH[action]]
        words += [SPANISH[word] for phrase in phrases for word in phrase]
    return " ".join(words).capitalize() + "."


def print_parallel(language: str) -> None:
    for actor, (_, action) in product(SPRITES, ACTIONS):
        nearby = [[("near", other)] for other in SPRITES if other != actor]
        for near, place in product([[], *nearby], [[], *([place] for place in PLACES)]):
            print(parallel_line(language, actor, action, near + place))
            if near and place:
                print(parallel_line(language, actor, action, place + near))


def print_corpus() -> None:
    for actor, (turn, action) in product(SPRITES, enumerate(ACTIONS)):
        others = [sprite for sprite in SPRITES if sprite != actor]
        for other in others:
            print(sentence(actor, action, [("near", other)]))
        for number, place in enumerate(PLACES):
            print(sentence(actor, action, [place]))
            print(sentence(actor, action, [("near", others[(turn + number) % 3]), place]))


if __name__ == "__main__":
    if sys.argv[1:]:
        print_parallel(sys.argv[1])
    else:
        print_corpus()

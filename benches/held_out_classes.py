"""Trains on a folder of classes less two clips of each, and captions those that were held out.

    python benches/held_out_classes.py CLASSES --out runs/classes

A caption counts if it has a word of its class's name, in any inflection. A word that several
classes share, or as vague as "doing", counts only in the looser figure. Other arguments go to
`capsprout train`.
"""

import argparse
import json
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

BUILT = Path(__file__).parent.parent / "target" / "release" / "capsprout"
VAGUE = {"do", "us", "play", "mak"}


def stems(text: str) -> set[str]:
    """Crude, but alike for a name and a caption: chopping, chops and chop are all "chop"."""
    words = (re.sub(r"(ing|es|s|e)$", "", word) for word in re.findall("[a-z]+", text.lower()))
    return {re.sub(r"(.)\1$", r"\1", word) for word in words if word}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("classes", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist")
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments, for_training = parser.parse_known_args()
    out, command, class_of = arguments.out, arguments.command, {}
    out.mkdir(parents=True)
    for folder in sorted(path for path in arguments.classes.resolve().iterdir() if path.is_dir()):
        for number, clip in enumerate(sorted(folder.iterdir())):
            link = out / ("held-out" if number < 2 else "clips") / folder.name / clip.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(clip)
            class_of[clip.stem] = folder.name

    start = time.monotonic()
    train = [command, "train", "--videos", out / "clips", "--out", out / "run", *for_training]
    subprocess.run(train, check=True, stdout=subprocess.DEVNULL)
    minutes = (time.monotonic() - start) / 60
    caption = [command, "caption", out / "run", out / "held-out", "--json"]
    captions = json.loads(subprocess.run(caption, check=True, stdout=subprocess.PIPE).stdout)

    uses = Counter(stem for name in set(class_of.values()) for stem in stems(name))
    loose = strict = 0
    for clip, text in sorted(captions.items(), key=lambda entry: class_of[entry[0]]):
        shared = stems(class_of[clip]) & stems(text)
        loose += bool(shared)
        strict += any(uses[stem] == 1 and stem not in VAGUE for stem in shared)
        print(f"{class_of[clip]}\t{text}")
    print(f"of {len(captions)}: {loose} name their class, {strict} by a word of that class alone")
    print(f"training took {minutes:.1f} minutes")


if __name__ == "__main__":
    main()

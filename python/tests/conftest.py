"""The tests run on the installed package, with tiny random backbones and no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import capsprout
import numpy as np
import pytest
from PIL import Image

REPOSITORY = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("capsprout")
# Makes the default config learn a few classes in seconds.
SMALL = {
    "links.steps": 20,
    "links.dimensions": 8,
    "words.dimensions": 32,
    "graph.prune_hypernyms": False,
    "text.sentences": 500,
    "trees.candidates": 60,
    "captioner.hidden": 64,
    "captioner.embedding": 32,
    "captioner.graph_hidden": 32,
    "captioner.graph_width": 32,
    "captioner.attention": 32,
    "refine.iterations": 2,
    "refine.min_steps": 150,
    "refine.learning_rate": 0.01,
}
GREEN, RED = (0, 205, 0), (205, 0, 0)

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def picture(colour):
    return np.full((24, 32, 3), colour, np.uint8)


def draw(path, colour):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(colour)).save(path)
    return path


def film(path):
    """Green for two seconds, and then red for three."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = r"color=s=32x32:r=10:d=5,format=rgb24,geq=r=205*gte(T\,2):g=205*lt(T\,2):b=0"
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, path], check=True)
    return path


def command(*arguments):
    return subprocess.run([COMMAND, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for fixture, name in [
        ("siglip", "google--siglip-base-patch16-224"),
        ("xclip", "microsoft--xclip-base-patch32"),
    ]:
        cached = home / "hub" / f"models--{name}"
        shutil.copytree(REPOSITORY / "tests/fixtures/backbones" / fixture, cached / "snapshots/a")
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("a")
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(home / "hub"))
    os.environ.update(HF_HOME=str(home / "hf"), CAPSPROUT_CACHE=str(home / "cache"))
    return home


@pytest.fixture(scope="session")
def clips(home):
    # Numbered pictures that look alike would be the frames of one clip.
    for green, red, level in zip("abcd", "efgh", range(200, 220, 5), strict=True):
        draw(home / f"clips/golf/{green}.png", (0, level, 0))
        draw(home / f"clips/ride_horse/{red}.png", (level, 0, 0))
    return home / "clips"


@pytest.fixture(scope="session")
def run(home, clips):
    capsprout.train(videos=clips, out=home / "run", settings=SMALL)
    return home / "run"


@pytest.fixture(scope="session")
def model(run):
    return capsprout.Model.load(run)


@pytest.fixture(scope="session")
def demo(home):
    capsprout.train("demo", out=home / "demo", settings={"demo.spanish": False})
    return home / "demo"

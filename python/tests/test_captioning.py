import json
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import capsprout
import numpy as np
import pandas as pd
import pytest
from conftest import GREEN, RED, command, draw, film, needs_ffmpeg, picture
from PIL import Image


def labels(rows):
    return [row["label"] for row in rows]


def test_rows_are_the_command_s_lines(model, run, clips):
    lines = command("caption", run, clips, "--format", "jsonl").splitlines()
    assert model.caption([clips]) == [json.loads(line) for line in lines]
    assert labels(model.caption(clips)) == ["golf"] * 4 + ["ride_horse"] * 4
    column = pd.Series([str(clips / "ride_horse/e.png"), str(clips / "golf/a.png")])
    assert labels(model.caption(column)) == ["ride_horse", "golf"]
    assert model.caption([]) == []


def test_pictures_in_memory_get_the_captions_of_their_files(model, tmp_path):
    green, red = picture(GREEN), picture(RED)
    [of_file] = model.caption(draw(tmp_path / "a.png", RED))
    opaque = np.dstack([red, np.full((24, 32), 255, np.uint8)])
    image = Image.fromarray(red)
    for given in [red, opaque, picture(RED[::-1])[:, :, ::-1], image, image.quantize(), [red]]:
        [row] = model.caption(given)
        assert (row["caption"], row["confidence"]) == (of_file["caption"], of_file["confidence"])
    assert labels(model.caption(np.stack([green] * 5))) == ["golf"]
    assert labels(model.caption([[image, image], np.stack([green] * 2)])) == ["ride_horse", "golf"]


@pytest.mark.parametrize(
    "given, message",
    [
        (picture(RED) / 255, "give uint8"),
        (picture(RED).transpose(2, 0, 1), "height, width, 3"),
        ([[]], "no frames"),
        (["a.png", picture(RED)], "only paths"),
        (None, "either clips"),
    ],
)
def test_unclear_clips_are_refused(model, given, message):
    with pytest.raises(capsprout.UsageError, match=message):
        model.caption(given)


def test_errors_are_typed_and_no_clip_is_dropped_unasked(model, clips, tmp_path):
    with pytest.raises(capsprout.InputError, match="not a run folder") as raised:
        capsprout.Model.load(tmp_path)
    assert pickle.loads(pickle.dumps(raised.value)).path == tmp_path
    with pytest.raises(FileNotFoundError, match="gone.png"):
        model.caption("gone.png")
    with pytest.raises(capsprout.UsageError, match="captioner.beam"):
        model.caption(clips, settings={"captioner.beam": 1000})
    (tmp_path / "empty.png").touch()
    paths = [tmp_path / "empty.png", clips / "golf/a.png"]
    with pytest.warns(capsprout.CapsproutWarning, match="empty.png"):
        with pytest.raises(capsprout.UnreadableClipsError, match="is empty") as unread:
            model.caption(paths)
        assert model.caption(paths, skip_unreadable=True) == unread.value.result
    assert labels(unread.value.result) == ["golf"]


def test_eight_threads_get_the_captions_of_one(run, clips):
    paths, model = sorted(clips.glob("*/*.png")) * 3, capsprout.Model.load(run)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(model.caption, paths))
    assert together == [model.caption(path) for path in paths]


def refusal(model, picture):
    try:
        return model.caption(picture)[0]["label"]
    except capsprout.UsageError as error:
        return str(error)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_spawned_process_captions_and_a_fork_does_not_hang(model):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(refusal, (model, picture(GREEN))) == "golf"
    fork = multiprocessing.get_context("fork")
    answers = fork.Queue()
    fork.Process(target=lambda: answers.put(refusal(model, picture(GREEN)))).start()
    assert "cannot work in a fork" in answers.get(timeout=60)


@needs_ffmpeg
def test_shots_become_subtitles(model, run, tmp_path):
    video = film(tmp_path / "a.mp4")
    rows = model.caption(video, shots=True)
    assert [(row["start"], row["end"]) for row in rows] == [(0, 2), (2, 5)]
    printed = command("caption", run, video, "--shots", "--format", "srt")
    assert capsprout.subtitles(rows, "srt") == printed


def test_a_pack_captions_and_explains_alike(model, clips, tmp_path):
    model.pack(tmp_path / "packed")
    packed = capsprout.Model.load(tmp_path / "packed")
    [row] = packed.caption(clips / "golf/a.png")
    assert [row] == model.caption(clips / "golf/a.png")
    assert packed.explain(clips / "golf/a.png")["a"]["choice"]["caption"] == row["caption"]

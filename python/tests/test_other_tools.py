"""pandas, `datasets` and pycocotools read the command's files as they are, and so does `train`."""

import json
import shutil

import capsprout
import pandas as pd
import pytest
from conftest import GREEN, RED, SMALL, command, draw, film, needs_ffmpeg
from pycocotools.coco import COCO


@pytest.fixture
def folder(clips, tmp_path):
    return shutil.copytree(clips, tmp_path / "folder")


def test_pandas_reads_both_tables_alike(model, run, clips, tmp_path):
    for name in ("a.csv", "a.jsonl"):
        command("caption", run, clips, "--out", tmp_path / name)
    expected = pd.DataFrame(model.caption(clips)).drop(columns="id")
    for table in (pd.read_csv(tmp_path / "a.csv"), pd.read_json(tmp_path / "a.jsonl", lines=True)):
        pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv"])
def test_datasets_reads_a_folder_of_images(run, folder, name):
    from datasets import load_dataset

    draw(folder / "golf/-dash.png", GREEN)
    command("caption", run, folder, "--out", folder / name)
    rows = load_dataset("imagefolder", data_dir=folder, split="train")
    assert len(rows) == 9
    for row in rows:
        is_green = row["image"].getpixel((0, 0))[1] > 0
        assert ("golf" in row["caption"]) == is_green == (row["label"] == "golf")


@needs_ffmpeg
def test_datasets_reads_a_folder_of_videos_from_standard_output(model, run, tmp_path):
    from datasets import Video, load_dataset

    video = film(tmp_path / "films/old/a.mp4")
    lines = command("caption", run, tmp_path / "films", "--format", "jsonl")
    (tmp_path / "films/metadata.jsonl").write_text(lines)
    rows = load_dataset("videofolder", data_dir=tmp_path / "films", split="train")
    [row] = rows.cast_column("video", Video(decode=False))
    assert row["video"]["path"] == str(video)
    assert row["caption"] == model.caption(video)[0]["caption"]


@pytest.mark.parametrize("offset", [0, 100])
def test_pycocotools_loads_the_results(run, tmp_path, offset):
    clips = [draw(tmp_path / f"{number:012}.png", own) for number, own in enumerate([GREEN, RED])]
    images = [{"id": id, "file_name": clip.name} for id, clip in enumerate(clips, offset)]
    references, results = tmp_path / "references.json", tmp_path / "results.json"
    references.write_text(json.dumps({"info": {}, "images": images, "annotations": []}))
    numbering = ["--coco-images", references] if offset else []
    command("caption", run, *clips, "--out", results, *numbering)
    loaded = COCO(references).loadRes(str(results))
    assert "golf" in loaded.imgToAnns[offset][0]["caption"]
    assert "horse" in loaded.imgToAnns[offset + 1][0]["caption"]


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv", "results.json"])
def test_train_reads_them_back(run, folder, tmp_path, name):
    command("caption", run, folder, "--out", folder / name)
    again = tmp_path / "again"
    # The random text tower would revise the captions at random.
    settings = SMALL | {"text.tower": False}
    capsprout.train(videos=folder, captions=folder / name, out=again, settings=settings)
    captions = [row["caption"] for row in capsprout.Model.load(again).caption(folder)]
    assert ["golf" in caption for caption in captions] == [True] * 4 + [False] * 4

import functools
import json
import runpy
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import capsprout
import pytest
from conftest import REPOSITORY, SMALL

EXAMPLES = REPOSITORY / "examples"


def test_the_notebook_goes_from_class_folders_to_a_dataframe(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(capsprout, "train", functools.partial(capsprout.train, settings=SMALL))
    monkeypatch.setattr(sys, "argv", ["", str(clips), str(clips / "golf"), str(tmp_path / "run")])
    captions = runpy.run_path(EXAMPLES / "folders_to_dataframe.py")["captions"]
    assert list(captions["label"]) == ["golf"] * 4


def test_the_web_service_captions_what_is_posted(run, clips):
    start = [sys.executable, EXAMPLES / "web_service.py", run, "0"]
    with subprocess.Popen(start, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = service.stdout.readline().strip() + "/a.png"
            post = build_opener(ProxyHandler({})).open
            assert json.load(post(address, (clips / "golf/a.png").read_bytes()))["label"] == "golf"
            with pytest.raises(HTTPError, match="422"):
                post(address, b"no picture")
        finally:
            service.terminate()

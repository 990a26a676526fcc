import json
import signal
import subprocess
import sys
import threading

import capsprout
import pytest
from conftest import REPOSITORY, command

QUICK = {"demo.clips": 60, "demo.spanish": False, "links.steps": 20, "refine.iterations": 2}


def test_the_demo_is_scored_alike_from_rows_and_from_files(demo, tmp_path):
    references = demo / "demo/refs-test.json"
    by_id = json.loads(references.read_text())
    rows = capsprout.Model.load(demo).caption(features=demo / "demo/features", ids=by_id)
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    printed = json.loads(command("score", tmp_path / "rows.jsonl", references, "--json"))
    assert capsprout.score(tmp_path / "rows.jsonl", references) == printed
    assert capsprout.score(rows, by_id)["cider"] == printed["cider"] > 100


def test_a_run_s_records_agree_with_each_other(demo):
    [kept] = [own for own in capsprout.iterations(demo) if own["kept"]]
    sentences = capsprout.pseudo_sentences(demo)
    assert len(sentences) == kept["sentences"]
    first = [own["clip"] for own in sentences if own["rank"] == 1]
    assert first == [own["clip"] for own in capsprout.inspect(demo, clips=True)["clips"]]


def test_a_language_is_added(demo):
    parallel = tuple(REPOSITORY / f"corpora/demo-parallel.{tag}.txt" for tag in ("en", "es"))
    assert capsprout.transfer(demo, "es", parallel=parallel)["language"] == "es"
    model = capsprout.Model.load(demo)
    [row] = model.caption(features=demo / "demo/features", ids="test0", language="es")
    assert model.languages == ["en", "es"] and row["caption"].startswith("Un")


def test_other_threads_run_during_a_job(demo):
    is_running, turns = threading.Event(), 0
    model = capsprout.Model.load(demo)

    def note(event):
        is_running.set() if event["event"] == "stage" else is_running.clear()

    call = dict(features=demo / "demo/features", progress=note)
    worker = threading.Thread(target=model.caption, kwargs=call)
    worker.start()
    while worker.is_alive():
        turns += is_running.is_set()
        worker.join(0.001)
    assert turns > 2


def test_bars_show_when_asked_for_and_not_in_a_log(tmp_path, capsys):
    capsprout.train("demo", out=tmp_path / "quiet", settings=QUICK)
    assert capsys.readouterr().err == ""
    capsprout.train("demo", out=tmp_path / "shown", settings=QUICK, progress=True)
    shown = capsys.readouterr().err
    assert "reading the inputs" in shown and "iteration 2: loss" in shown


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_stops_training_which_then_resumes(tmp_path):
    settings = {"demo.spanish": False, "refine.iterations": 2}
    script = f"""
import capsprout, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
say = lambda event: print(event["event"], flush=True)
capsprout.train("demo", out="run", settings={settings}, progress=say)
"""
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    child = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes)
    assert "iteration\n" in child.stdout
    child.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in child.communicate()[1]
    assert not capsprout.inspect(tmp_path / "run")["finished"]
    assert len(capsprout.train("demo", out=tmp_path / "run", settings=settings)["iterations"]) == 2


def test_a_bad_file_s_line_is_in_the_error(clips, tmp_path):
    (tmp_path / "labels.csv").write_text("clip,label\na,golf\nb,golf,too many\n")
    with pytest.raises(capsprout.InputError) as raised:
        capsprout.train(videos=clips, labels=tmp_path / "labels.csv", out=tmp_path / "run")
    assert (raised.value.path.name, raised.value.line) == ("labels.csv", 3)

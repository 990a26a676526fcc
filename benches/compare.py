"""Times capsprout beside its peers: the same work and threads, in turns, after checking that both
give the same numbers. Each side counts its best turn, and the peer its fastest form."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from peers import Peer, Setting, encoders, lstm, rotate, text, transformer

ROOT = Path(__file__).parent.parent
Timer = Callable[[], float]


class Row(NamedTuple):
    peer: Callable[[Setting], Peer]
    turns: int
    # Writes the files that both sides read, from the data folder. Such rows have no tensors.
    prepare: Callable[[Path, Path], None] | None = None


ROWS = {
    "captioner-step": Row(lstm.step, 10),
    "siglip": Row(encoders.siglip, 3),
    "siglip-f32": Row(encoders.siglip, 2),
    "siglip-bf16": Row(partial(encoders.siglip, number=torch.bfloat16, least_cosine=0.999), 2),
    "siglip-text": Row(encoders.siglip_text, 3),
    "siglip2": Row(partial(encoders.siglip, name=encoders.SIGLIP_2, least_cosine=0.9999), 2),
    "xclip": Row(encoders.xclip, 3),
    "multilingual": Row(encoders.multilingual, 3),
    "smolvlm": Row(encoders.writer, 1),
    "rotate-step": Row(rotate.step, 5),
    "transformer-step": Row(transformer.step, 15),
    "beam": Row(lstm.beam, 4),
    "parse": Row(text.parse, 1, text.write_corpus),
    "score": Row(text.score, 7, text.write_captions),
}


@contextmanager
def started(
    arguments: argparse.Namespace, name: str, folder: Path, threads: int
) -> Iterator[tuple[list[float], Timer]]:
    """Our numbers, and a timer of our work."""
    pools = {"RAYON_NUM_THREADS": str(threads), "CANDLE_NUM_THREADS": "1"}
    with subprocess.Popen(
        [arguments.ours, name, folder, arguments.device],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | pools,
    ) as process:
        requests, answers = process.stdin, process.stdout
        assert requests and answers

        def turn() -> float:
            print(file=requests, flush=True)
            return float(answers.readline())

        yield json.loads(answers.readline() or sys.exit(f"{name}: our side failed")), turn


def timer(work: Callable[[], object], device: str) -> Timer:
    def turn() -> float:
        start = time.perf_counter()
        work()
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return turn


def report(name: str, ours: float, peer: float, items: int, **more: object) -> None:
    figures = [items / seconds if items else 1000 * seconds for seconds in (ours, peer)]
    row = {"name": name, "ours": round(figures[0], 2), "peer": round(figures[1], 2)}
    row |= {"speedup": round(peer / ours, 2), "unit": "items/s" if items else "ms"}
    print(json.dumps(row | more), flush=True)


def compare(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    row, threads, on_cpu = ROWS[name], arguments.threads, arguments.device == "cpu"
    if row.prepare:
        row.prepare(arguments.data, folder)
    with ExitStack() as stack:
        numbers, ours = stack.enter_context(started(arguments, name, folder, threads))
        peer = row.peer(Setting(folder, arguments.device, numbers, not arguments.eager))
        timers = {"ours": ours}
        timers |= {form: timer(work, arguments.device) for form, work in peer.forms.items()}
        is_variant = name in ("siglip-f32", "siglip-bf16", "siglip2")
        if on_cpu and threads == 1 and not is_variant and (os.cpu_count() or 1) > 1:
            timers["two"] = stack.enter_context(started(arguments, name, folder, 2))[1]
        if on_cpu and name == "captioner-step":
            products = started(arguments, "captioner-products", folder, threads)
            timers["products"] = stack.enter_context(products)[1]
        turns = [{side: turn() for side, turn in timers.items()} for _ in range(row.turns)]
    best = {side: min(turn[side] for turn in turns) for side in timers}
    form = min(peer.forms, key=best.__getitem__)
    report(name, best["ours"], best[form], peer.items, against=form, threads=threads)
    if "products" in best:
        report("captioner-products", best["ours"], best["products"], 0, against="its products")
    if "two" in best:
        report(f"{name}-threads", best["two"], best["ours"], peer.items, against="our one thread")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; all by default")
    parser.add_argument("--ours", type=Path, required=True, help="benches/ours.rs, built")
    parser.add_argument("--threads", type=int, default=1, help="of both sides")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    data = os.environ.get("CAPSPROUT_DATA", ROOT.parent / "shared" / "data")
    parser.add_argument("--data", type=Path, default=data, help="a folder with msrvtt/")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    torch.set_num_threads(arguments.threads)
    for name in arguments.rows or ROWS:
        if ROWS[name].prepare and not (arguments.data / "msrvtt").is_dir():
            print(f"SKIPPED {name}: {arguments.data} has no msrvtt/; give --data", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            compare(name, arguments, Path(folder))


if __name__ == "__main__":
    main()

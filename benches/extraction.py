"""Times `capsprout extract` beside PyTorch's f32 model, on the same clips, frames and threads.

    pip install torch transformers && python benches/extraction.py CLIPS

capsprout's time is that of the whole command: loading, decoding and writing too. PyTorch's is that
of the model alone, on frames that are already in memory. The two take turns.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import transformers

BUILT = Path(__file__).parent.parent / "target" / "release" / "capsprout"
FRAMES = 4


def time_ours(command: Path, clips: list[Path], backbone: str, threads: int) -> tuple[float, float]:
    """Seconds, and peak gigabytes. GNU time measures those: a child of Python starts large."""
    with tempfile.TemporaryDirectory() as store:
        options = ["--out", store, "--backbone", backbone, "--threads", str(threads)]
        start = time.monotonic()
        done = subprocess.run(
            ["/usr/bin/time", "-f", "peak %M", command, "extract", *clips, *options],
            check=True,
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - start
    return seconds, int(re.findall(r"peak (\d+)", done.stderr)[-1]) * 1024 / 1e9


def time_peer(model: torch.nn.Module, frames: int, batch: int) -> float:
    pixels = torch.rand(batch, 3, 224, 224) * 2 - 1
    model(pixels)
    start = time.monotonic()
    for _ in range(frames // batch):
        model(pixels)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clips", type=Path, help="a folder with .mp4 or .avi files")
    parser.add_argument("--backbone", default="google/siglip-base-patch16-224")
    parser.add_argument("--count", type=int, default=24, help="clips in a turn; an even number")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments = parser.parse_args()
    found = sorted(path for path in arguments.clips.rglob("*") if path.suffix in (".mp4", ".avi"))
    clips = found[: arguments.count]
    frames = FRAMES * len(clips)

    torch.set_grad_enabled(False)
    torch.set_num_threads(arguments.threads)
    model = transformers.AutoModel.from_pretrained(arguments.backbone, dtype=torch.float32)
    model = getattr(model, "vision_model", model)
    ours, peer = [], []
    for batch in (FRAMES, 2 * FRAMES):
        ours.append(time_ours(arguments.command, clips, arguments.backbone, arguments.threads))
        peer.append(time_peer(model, frames, batch))
    rates = {"ours": frames / min(ours)[0], "peer": frames / min(peer)}
    figures = rates | {"speedup": rates["ours"] / rates["peer"]}
    figures["peak_gigabytes"] = max(peak for _, peak in ours)
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()

"""Sets capsprout beside SmolVLM2-500M with a prompt, on the same files, for docs/results.md.

    python benches/small_model.py DATA --out runs

It needs torch, torchvision, transformers and num2words, and in --out the runs of classes.py and
corpora.py, whose DATA it takes. It fails if a clip costs us over a quarter of the model's cost.
"""

import json
import sys
import time
from pathlib import Path

from classes import Bench, Caption, bench_and_data, named, patterns_of
from end_to_end import output_of
from peers.smolvlm import PLAIN, TOLD, SmolVlm
from segments import cpu_seconds

MOST_SHARE = 0.25


def ours(bench: Bench, run: str, clips: list[Path]) -> tuple[list[Caption], float]:
    """The cost includes loading the models."""
    start = cpu_seconds()
    lines = output_of(bench.command, "caption", bench.out / run, *clips, "--format", "jsonl")
    return [json.loads(line) for line in lines.splitlines()], (cpu_seconds() - start) / len(clips)


def theirs(
    model: SmolVlm, clips: list[Path], prompts: list[str]
) -> list[tuple[list[Caption], float]]:
    """For each prompt. The cost leaves out loading the model and decoding the video."""
    captions: list[list[Caption]] = [[] for _ in prompts]
    costs = [0.0] * len(prompts)
    for clip in clips:
        start = time.process_time()
        frames, tokens = model.look(clip)
        looking = time.process_time() - start
        for number, prompt in enumerate(prompts):
            start = time.process_time()
            captions[number].append(
                {"id": clip.stem, "caption": model.answer(frames, tokens, prompt)}
            )
            costs[number] += (looking + time.process_time() - start) / len(clips)
    return list(zip(captions, costs, strict=True))


def main() -> None:
    (bench, root), model, shares = bench_and_data(__doc__), SmolVlm(), []
    print("| Clips | Captioner | Names its class | CIDEr | Specificity | CPU seconds a clip |")
    print("|---" * 6 + "|")
    # The model is slow, so it gets every few test clips.
    for run, data, pattern, stride in [
        ("kinetics", bench.out / "kinetics-clips", "*/*", 1),
        ("ship", root / "clips/msrvtt", "*", 2),
        ("no-corpus", root / "aerial", "*/*", 5),
    ]:
        clips = sorted((data / "test").glob(pattern))[::stride]
        classes = {clip.stem: clip.parent.name for clip in clips}
        patterns = patterns_of(data) if "/" in pattern else {}
        told = [TOLD.format(", ".join(name.replace("_", " ") for name in sorted(patterns)))]
        results = [ours(bench, run, clips), *theirs(model, clips, [PLAIN, *told[: len(patterns)]])]
        (bench.out / f"{run}-beside.json").write_text(json.dumps(results, indent=1))
        for name, (captions, cost) in zip(
            ["capsprout", "SmolVLM2", "SmolVLM2, told the classes"], results, strict=False
        ):
            right = sum(named(own, patterns) == {classes[own["id"]]} for own in captions)
            cells = [
                f"{len(clips)}, {run}",
                name,
                f"{100 * right / len(clips):.1f}" * bool(patterns),
            ]
            cells += [*bench.scores(captions, data / "refs-test.json"), f"{cost:.1f}"]
            print("|", " | ".join(cells), "|", flush=True)
        shares.append(results[0][1] / results[1][1])
    if max(shares) > MOST_SHARE:
        sys.exit(f"a clip costs us {max(shares):.0%} of what it costs the model")


if __name__ == "__main__":
    main()

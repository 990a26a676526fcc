"""Times the default extraction of some videos, beside that of another build.

    python benches/extraction.py CLIPS --baseline OLDER_CAPSPROUT

Both must have their models downloaded. It fails if ours costs over 1.5 times as much.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from end_to_end import BUILT, output_of
from segments import cpu_seconds

MOST_TIMES = 1.5


def cpu_seconds_a_clip(command: Path, clips: Path) -> float:
    with tempfile.TemporaryDirectory() as store:
        start = cpu_seconds()
        outcome = output_of(command, "extract", clips, "--out", store, "--json", "--quiet")
        return (cpu_seconds() - start) / int(json.loads(outcome)["added"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clips", type=Path)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--command", type=Path, default=BUILT)
    arguments = parser.parse_args()
    baseline = cpu_seconds_a_clip(arguments.baseline, arguments.clips)
    ours = cpu_seconds_a_clip(arguments.command, arguments.clips)
    report = {"baseline": baseline, "ours": ours, "ratio": ours / baseline}
    print(json.dumps({name: round(value, 2) for name, value in report.items()}))
    if ours > MOST_TIMES * baseline:
        sys.exit(f"extraction costs over {MOST_TIMES} times the baseline's")


if __name__ == "__main__":
    main()

"""Times the default run with an empty cache beside another build's, and then on one thread.

    python benches/first_run.py DATA --out runs/first --baseline OLDER_CAPSPROUT

DATA is as for end_to_end.py, which makes each run. The backbone must be downloaded already.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from end_to_end import BUILT, output_of

ROWS = ["baseline", "ours", "one-thread"]
KEYS = ["cpu_minutes", "minutes", "serial_seconds", "peak_gigabytes", "unmapped_gigabytes"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist")
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--command", type=Path, default=BUILT)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    script = (sys.executable, Path(__file__).with_name("end_to_end.py"), arguments.data)
    for name in arguments.rows:
        command = arguments.baseline if name == "baseline" else arguments.command
        os.environ["CAPSPROUT_CACHE"] = str(arguments.out / f"{name}-cache")
        options = ("--threads", "1" if name == "one-thread" else "2", "--command", command)
        report = json.loads(output_of(*script, "--out", arguments.out / name, *options))
        row = {"name": name, "cider": round(report["test"]["cider"], 1)}
        print(json.dumps(row | {key: report[key] for key in KEYS}), flush=True)


if __name__ == "__main__":
    main()

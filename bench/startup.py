"""`trueup --help` against `python -c pass`, by turns."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

TURNS = 40


def seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    trueup = Path(sys.executable).with_name("trueup")
    turns = [
        (seconds(sys.executable, "-c", "pass"), seconds(trueup, "--help")) for _ in range(TURNS)
    ]
    bare, ours = map(statistics.median, zip(*turns, strict=True))
    print(f"python -c pass {bare * 1000:.0f} ms, trueup --help {ours * 1000:.0f} ms")
    print(f"ratio {ours / bare:.1f}")


if __name__ == "__main__":
    main()

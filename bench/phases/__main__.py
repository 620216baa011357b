"""Apply the estate, and print the median of each phase of several plans."""

import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bench.peers import tools
from bench.sandbox import own_sandbox, point_at
from trueup.sandbox import control

TENANTS = 20


def main() -> None:
    laps = defaultdict(list)
    with own_sandbox() as sandbox, tempfile.TemporaryDirectory() as folder:
        control.reset(sandbox)
        point_at(sandbox)
        sandbox.latency_file.write_text("0")
        (apply,) = tools.trueup(TENANTS, Path(folder))["apply"]
        subprocess.run(apply, cwd=folder, check=True, capture_output=True)
        for _ in range(tools.SHORT_RUNS):
            plan = [sys.executable, "-m", "bench.phases.plan"]
            for line in subprocess.check_output(plan, cwd=folder, text=True).splitlines():
                phase, wall, cpu = line.split("\t")
                laps[phase].append((float(wall), float(cpu)))
    print(f"{'phase':42} {'wall s':>6} {'cpu s':>6}")
    for phase, times in laps.items():
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"{phase:42} {wall:6.2f} {cpu:6.2f}")


if __name__ == "__main__":
    main()

"""The peak memory of applying a small image and a large one, from a file and from a URL."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.sandbox import own_sandbox, point_at
from trueup.sandbox import control

MEBIBYTES = (16, 1024)


def peak_megabytes(folder: Path, *arguments: str) -> float:
    command = [sys.executable, "-m", "trueup", *arguments, "stack.yaml", "--yes"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"trueup {arguments[0]} failed")
    return usage.ru_maxrss / 1024


def upload(folder: Path, source: dict[str, str], mebibytes: int) -> float:
    with (folder / "disk.raw").open("wb") as disk:
        disk.truncate(mebibytes * 2**20)
    stack = {"stack": "upload", "openstack": {"images": {"disk": source}}}
    (folder / "stack.yaml").write_text(json.dumps(stack))
    peak = peak_megabytes(folder, "apply")
    peak_megabytes(folder, "destroy", "--allow-data-loss")
    shutil.rmtree(folder / ".trueup")  # making the database takes memory, so every run does it
    return peak


def main() -> None:
    with own_sandbox() as sandbox, tempfile.TemporaryDirectory() as folder:
        control.reset(sandbox)
        point_at(sandbox)
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}/disk.raw"
            for name, value in (("file", "disk.raw"), ("url", url)):
                small, large = (upload(Path(folder), {name: value}, size) for size in MEBIBYTES)
                print(f"{name}: {small:.0f} MB and {large:.0f} MB, ratio {large / small:.2f}")
            server.shutdown()


if __name__ == "__main__":
    main()

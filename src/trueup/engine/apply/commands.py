"""Running a stack's own commands on this machine."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from trueup.model.errors import PermanentError, Position
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.model.values import clock

_LAST_BYTES = 2**20


def failure_of(
    command: str | Sequence[str],
    address: str,
    facts: Fields,
    at: Position | None,
    seconds: float,
    mask: Mask,
) -> str | None:
    """Run it in the folder of its file. Returns why it failed, with the last of its output."""
    words = ["sh", "-c", command] if isinstance(command, str) else list(command)
    told = {"TRUEUP_ADDRESS": address, "TRUEUP_FACTS": json.dumps(facts)}
    with tempfile.TemporaryFile() as output:
        try:
            # In a session of its own, so that a first Ctrl-C lets it finish like any other step.
            process = subprocess.Popen(
                words,
                cwd=Path(at.file).parent if at else None,
                env=os.environ | told,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise PermanentError(f"cannot run {words[0]}: {error}") from None
        try:
            if (status := process.wait(seconds)) == 0:
                return None
            ending = f"exit status {status}"
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            ending = f"timed out after {clock(seconds)}"
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_BYTES))
        lines = mask(output.read().decode(errors="replace")).strip().splitlines()
    return ": ".join(filter(None, [ending, " | ".join(lines[-3:])[-1000:]]))

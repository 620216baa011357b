"""Follows a page of the manual as its reader would, in one shell.

- A `console` block has commands after `$ `, each with its output. A command must succeed, unless
  the next one is `echo $?`.
- Any other block is a file, if the paragraph before it ends with a colon and names one, as in
  "Write `a.yaml`:". A `diff` block edits that file. Other blocks are only read.
- In output, a line of `...` is any lines, and `...` within a line is any text. Ids, times and
  durations match any others.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
VARYING = (r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", r"[\d-]{10} [\d:]{8}", r"\(\d+ s\)")
END = "-- the command has ended with "


def blocks(text):
    """Each fenced block's heading, language, file name and content."""
    heading = prose = ""
    tokens = MarkdownIt().parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "inline":
            prose = token.content
            heading = prose if before.type == "heading_open" else heading
        elif token.type == "fence":
            named = re.search(r"`([\w./-]+\.\w+)`:$", prose)
            yield heading, token.info, named and named[1], token.content
            prose = ""


def matches(shown, output):
    def piece(text):
        varying = (pattern for pattern in VARYING if re.fullmatch(pattern, text))
        return ".*" if text == "..." else next(varying, re.escape(text))

    def line(text):
        pieces = re.split(f"({'|'.join((re.escape('...'), *VARYING))})", text)
        return r"(?:.*\n)*" if text == "..." else "".join(map(piece, pieces)) + r"\n"

    return bool(re.fullmatch("".join(map(line, shown.splitlines())), output))


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1, f"the file does not have this just once:\n{old}"
        text = text.replace(old, new)
    return text


class Reader:
    def __init__(self, text, folder, env):
        self.folder, self._blocks = folder, list(blocks(text))
        unwanted = ("OS_", "TRUEUP_", "KUBECONFIG")
        own = {n: v for n, v in os.environ.items() if not n.startswith(unwanted)}
        own["PATH"] = f"{Path(sys.executable).parent}:{own['PATH']}"
        self._shell = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=own | {"no_proxy": "127.0.0.1"} | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    @property
    def finished(self):
        return not self._blocks

    def skip_to(self, heading):
        del self._blocks[: [block[0] for block in self._blocks].index(heading)]

    def follow(self, *headings):
        """Do what these sections say. They must be the next ones."""
        for heading in headings:
            assert self._blocks[0][0] == heading
            while self._blocks and self._blocks[0][0] == heading:
                self._do(*self._blocks.pop(0)[1:])

    def _do(self, language, name, content):
        if language == "console":
            steps = [step.split("\n", 1) for step in re.split(r"^\$ ", content, flags=re.M)[1:]]
            for (command, shown), following in zip(steps, [*steps[1:], [""]], strict=True):
                status, output = self.run(command)
                said = f"$ {command}\n{output}"
                assert status == 0 or following[0] == "echo $?", f"{said}It exited with {status}."
                assert matches(shown, output), f"{said}But the page has:\n{shown}"
        elif name:
            file = self.folder / name
            file.write_text(patched(file.read_text(), content) if language == "diff" else content)

    def run(self, command):
        """Its exit status, and stdout and stderr together."""
        report = f'ended=$?; echo "{END}$ended"; (exit $ended)'
        print(f"{{ {command}\n}} </dev/null; {report}", file=self._shell.stdin, flush=True)
        output = ""
        for line in self._shell.stdout:
            text, ended, status = line.partition(END)
            output += text
            if ended:
                return int(status), output
        raise AssertionError(f"$ {command}\n{output}The shell has ended.")

    def close(self):
        """Ends the shell, and what it left in the background."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()

"""The generated pages, and the manual as a site."""

import json
import subprocess
import sys

from tests.manual.reader import ROOT
from tools.reference.__main__ import pages


def test_the_reference_of_commands_and_routes_is_not_stale():
    made = pages()
    committed = {name: (ROOT / "docs/reference" / name).read_text("utf-8") for name in made}
    assert committed == made, "run `make reference`"


def test_the_site_builds_with_whole_links_and_every_page_can_be_searched(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    index = json.loads((tmp_path / "search/search_index.json").read_text())
    places = {entry["location"] for entry in index["docs"]}
    assert {"how-to/troubleshooting.html", "source/examples/fleet.yaml.html"} <= places

"""Schemathesis makes requests from the OpenAPI document. None may get a 5xx."""

import json
import subprocess
import sys

import pytest

from tests.server.running import CATALOG, Server


@pytest.mark.parametrize("examples", [3, pytest.param(50, marks=pytest.mark.campaign)])
def test_no_request_gets_a_server_error(work, postgresql, examples):
    work.env["TRUEUP_KEY_FILE"] = str(work.folder / "key")
    with Server(work, CATALOG, db=postgresql.new_database()) as server:
        api = server.client("root")
        api.create("note", "n")
        document = api.read("/openapi.json")
        # Each service's own routes are one route. Those of `note` have the richest schema.
        others = {each["name"] for each in api.read("/catalog")["items"]} - {"note"}
        paths = {p: v for p, v in document["paths"].items() if others.isdisjoint(p.split("/"))}
        work.write("openapi.json", json.dumps(document | {"paths": paths}))
        work.write(
            "schemathesis.toml",
            """
            [parameters]
            "query.follow" = "false"
            "path.service" = "note"
            "path.pool" = "numbers"
            """,
        )
        phases = "fuzzing" if examples < 10 else "coverage,fuzzing"
        command = [sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()"]
        command += ["run", "openapi.json", "--url", server.url, "--checks=not_a_server_error"]
        command += ["--header", f"Authorization: Bearer {api.token}", "--phases", phases]
        command += [f"--max-examples={examples}", "--seed=1", "--suppress-health-check=all"]
        command += ["--generation-database=none", "--request-timeout=120"]
        done = subprocess.run(command, cwd=work.folder, capture_output=True, text=True)
        statuses = [entry["status"] for entry in server.serving.logged("request")]
        print(f"{len(statuses)} requests")
        assert done.returncode == 0, done.stdout[-6000:]
        assert len(statuses) > 100 and max(statuses) < 500

import json
import shutil

import pytest

from tests.manual.reader import ROOT, Reader


@pytest.fixture
def read(tmp_path):
    """Opens a page in an empty folder. `swap` replaces words in it."""
    readers = []

    def read(page, swap=None, **env):
        text = (ROOT / page).read_text()
        for old, new in (swap or {}).items():
            text = text.replace(old, new)
        (folder := tmp_path / "reader").mkdir()
        readers.append(Reader(text, folder, env))
        return readers[-1]

    yield read
    for reader in readers:
        reader.close()


@pytest.fixture
def read_as_admin(sandbox, admin, read, tmp_path):
    """`--sandbox` is the shared one, but with `admin`'s project and a database of its own."""
    (view := tmp_path / "sandbox").mkdir()
    (view / "data").mkdir()
    shutil.copy(sandbox.dir / "sandbox.json", view)
    for shared in (sandbox.run, sandbox.snapshot):
        (view / shared.name).symlink_to(shared)
    (view / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": admin.cloud}}))

    def read_as_admin(page, swap=None):
        swap = {"project admin": f"project {admin.name}"} | (swap or {})
        swap |= dict.fromkeys(("$ trueup sandbox down", "$ trueup sandbox reset"), "$ false")
        return read(page, swap, TRUEUP_SANDBOX_DIR=str(view))

    return read_as_admin

import pytest

from trueup.store.database import Database


@pytest.fixture(autouse=True)
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUEUP_KEY_FILE", str(tmp_path / "key"))
    return tmp_path / "key"


@pytest.fixture
def database(database_url):
    """Of each kind in turn."""
    with Database(database_url) as database:
        yield database


@pytest.fixture
def sqlite(tmp_path):
    """For behaviour that no database has a say in."""
    with Database(f"sqlite:///{tmp_path / 'trueup.db'}") as database:
        yield database

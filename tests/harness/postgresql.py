"""A PostgreSQL on loopback: Debian's, or else conda-forge's."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
import pytest

from trueup.sandbox.local.layout import cache_dir
from trueup.sandbox.local.process import locked


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@cache
def programs():
    """The folder with `initdb` and `postgres`, installed if need be. Skips if it cannot be."""
    # Not in a home folder, which the user that root runs the server as may not enter.
    conda = Path(tempfile.gettempdir()) / f"trueup-postgresql-{os.getuid()}"

    def found():
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
        others = filter(None, [shutil.which("initdb"), shutil.which("initdb", path=conda / "bin")])
        return next((Path(each).resolve().parent for each in [*debian, *others]), None)

    with locked(cache_dir() / "postgresql.lock"):
        if not found() and shutil.which("micromamba"):
            install = ["micromamba", "create", "-qy", "-p", conda, "-c", "conda-forge"]
            subprocess.run([*install, "postgresql"], check=True)
        return found() or pytest.skip("needs PostgreSQL, or micromamba to install it")


class PostgreSQL:
    """A server with its data in `folder`, which is made on first use. Its user is `postgres`."""

    def __init__(self, folder, durable=False):
        self.folder, self.port, self._durable = Path(folder), free_port(), durable
        self._user = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}
        password = self.folder / "password"
        if not (self.folder / "data").exists():
            password.write_text(secrets.token_hex(16))
            for path in (self.folder, password) if self._user else ():
                shutil.chown(path, "nobody")
            options = ["-U", "postgres", "-A", "password", "-E", "UTF8", "--no-locale", "--no-sync"]
            command = [programs() / "initdb", "-D", "data", f"--pwfile={password}", *options]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **self._user)
        self.password = password.read_text()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on" if self._durable else "off",
        }
        command = [programs() / "postgres", "-D", "data"]
        command += (f"--{name}={value}" for name, value in settings.items())
        log = self.folder / "log"
        with log.open("a") as stream:
            self._process = subprocess.Popen(command, cwd=self.folder, stderr=stream, **self._user)
        deadline = time.monotonic() + 120
        while True:
            try:
                return self.query("SELECT 1")
            except psycopg.OperationalError:
                assert self._process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)

    def stop(self):
        """Cuts off its clients. `start` brings it back on the same port."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def url(self, database="postgres"):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def query(self, statement):
        return query(self.url(), statement)

    def new_database(self):
        """Returns its URL."""
        name = f"t{secrets.token_hex(6)}"
        self.query(f"CREATE DATABASE {name}")
        return self.url(name)


def query(url, statement, *parameters):
    """The rows, through a client that shares no code with trueup."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def temporary_server(durable=False):
    with tempfile.TemporaryDirectory() as folder, PostgreSQL(folder, durable) as server:
        yield server


@pytest.fixture(scope="session")
def postgresql():
    """One server for each test process. To restart one, take a `temporary_server` instead."""
    with temporary_server() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def database_url(request, tmp_path):
    """An empty database, of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'trueup.db'}"
    return request.getfixturevalue("postgresql").new_database()

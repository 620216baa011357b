"""A real NetBox on loopback. Installing and migrating it takes minutes, so both are kept."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests

from tests.harness.postgresql import PostgreSQL, free_port
from tests.harness.tenant import until
from trueup.sandbox.local.layout import cache_dir
from trueup.sandbox.local.process import locked

VERSION = "4.7.3"
MAKE_TOKEN = """
from users.models import Token, User
user, _ = User.objects.get_or_create(username="tests", is_superuser=True)
token = Token(user=user)
token.save()
print(f"nbt_{token.key}.{token.token}")
"""


class Api:
    """A client that shares no code with trueup."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.headers["Authorization"] = f"Bearer {token}"

    def call(self, method, path, body=None, **query):
        url = f"{self.url}/api/ipam/{path}/"
        reply = self._http.request(method, url, json=body, params=query, timeout=120)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def list(self, path, **query):
        return self.call("GET", path, limit=1000, **query)["results"]

    def is_up(self):
        try:
            return self.list("vrfs") is not None
        except requests.ConnectionError:
            return False


def _installed():
    prefix = cache_dir() / f"netbox-{VERSION}"
    if not (prefix / "installed").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba, to install a newer Python and Redis")
        packages = ["python=3.12", "pip", "redis-server"]
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages]
        subprocess.run(create, check=True)
        subprocess.run([prefix / "bin/pip", "install", "-q", f"netbox=={VERSION}"], check=True)
        (prefix / "installed").touch()
    return prefix / "bin"


@contextmanager
def _process(command, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def _configuration(postgresql, redis_port):
    redis = {"HOST": "127.0.0.1", "PORT": redis_port}
    login = {"USER": "postgres", "PASSWORD": postgresql.password, "NAME": "postgres"}
    settings = {
        "ALLOWED_HOSTS": ["127.0.0.1"],
        "DATABASES": {"default": login | {"HOST": "127.0.0.1", "PORT": postgresql.port}},
        "REDIS": {"tasks": redis | {"DATABASE": 0}, "caching": redis | {"DATABASE": 1}},
        "SECRET_KEY": secrets.token_hex(32),
        "API_TOKEN_PEPPERS": {1: secrets.token_hex(32)},
        "ISOLATED_DEPLOYMENT": True,
        "CENSUS_REPORTING_ENABLED": False,
    }
    return "".join(f"{name} = {value!r}\n" for name, value in settings.items())


@contextmanager
def running():
    with ExitStack() as stack:
        stack.enter_context(locked(cache_dir() / "netbox.lock"))
        programs = _installed()
        data = Path(tempfile.gettempdir()) / f"trueup-netbox-{VERSION}-{os.getuid()}"
        data.mkdir(exist_ok=True, mode=0o700)
        postgresql = stack.enter_context(PostgreSQL(data))
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis_port, port = free_port(), free_port()
        redis = [programs / "redis-server", "--bind", "127.0.0.1", "--port", str(redis_port)]
        stack.enter_context(_process([*redis, "--save", ""], cwd=root))
        (root / "conf").mkdir()
        (root / "conf/configuration.py").write_text(_configuration(postgresql, redis_port))
        options = {"cwd": root, "env": os.environ | {"NETBOX_ROOT": str(root), "HOME": str(root)}}
        if not (data / "migrated").exists():
            subprocess.run([programs / "netbox", "migrate", "-v0"], check=True, **options)
            (data / "migrated").touch()
        shell = [programs / "netbox", "shell", "-v0", "-c", MAKE_TOKEN]
        token = subprocess.check_output(shell, text=True, **options).split()[-1]
        serve = [programs / "gunicorn", f"--bind=127.0.0.1:{port}", "--threads=4", "--timeout=300"]
        stack.enter_context(_process([*serve, "netbox.wsgi"], **options))
        api = Api(f"http://127.0.0.1:{port}", token)
        until(api.is_up, "NetBox")
        yield api

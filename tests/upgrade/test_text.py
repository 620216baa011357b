"""Quoting, masking and diffs."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueup.model.masking import printable
from trueup.upgrade import ini
from trueup.upgrade.configuration import FileChange
from trueup.upgrade.database import warnings_of
from trueup.upgrade.fleet.profile import Migrations
from trueup.upgrade.hosts.shell import CommandFailed, Result, sh
from trueup.upgrade.masking import MASK, mask, secrets_in

seeded = settings(derandomize=True, deadline=None, database=None)
words = st.text(st.sampled_from("ab '\"\\$`;&|<>(){}*?~#\n\té"))


@seeded
@given(words, st.lists(words, max_size=3))
def test_a_shell_gets_each_value_as_it_is(word, several):
    script = sh("sh -c {}", sh("printf '%s\\0' {} {}", word, several))
    printed = subprocess.check_output(["sh", "-c", script], text=True)
    assert printed.split("\0")[:-1] == [word, *several]


@seeded
@given(st.text("XYZ@:,/%;=&#", min_size=1))
@pytest.mark.parametrize(
    "line",
    [
        "password = {}",
        "#admin_password={}",
        "metadata_proxy_shared_secret: {}",
        "[profiler]\nhmac_keys = {}",
        "[simple_crypto_plugin]\nkek = {}",
        "[a]\nauth_token = one\n  {}",
        "connection = mysql+pymysql://neutron:{}@db/neutron",
        "transport_url = rabbit://a:{0}@mq1:5672,a:{0}@mq2:5672/",
        "backend_url = redis://:{}@cache",
    ],
)
def test_a_secret_never_shows(line, secret):
    masked = mask(line.format(secret))
    assert not set("XYZ") & set(masked)
    assert masked.count("\n") == line.count("\n")


def test_the_rest_of_a_file_stays_readable():
    text = "[keystone_authtoken]\nauth_url = https://keystone:5000/v3\nusername = neutron\n"
    text += "[fernet_tokens]\nmax_active_keys = 3\nkey_repository = /etc/keystone/keys\n"
    assert mask(text) == text


def test_secret_settings_are_masked_under_any_name():
    known = set(secrets_in({"db": {"password": "hunter2", "host": "db"}, "debug": True}))
    assert mask("dsn = db hunter2", known) == f"dsn = db {MASK}"


def test_a_name_cannot_steer_the_terminal():
    assert printable("é\x1b[2J\n") == r"é\x1b[2J\n"


def test_a_changed_secret_shows_as_a_change():
    diff = list(FileChange("f", "password = a\n", "password = b\n").diff(()))
    assert diff[1:] == [f"-password = {MASK}", f"+password = {MASK}"]


def test_a_setting_counts_as_dropped_by_section_and_name():
    before = "[DEFAULT]\na = 1\n# b = 2\nc = 3\n  more = of c\n[Database]\nd: 4\ne = 5\n"
    change = FileChange("f", before, "[DEFAULT]\na = 9\ne = 5\n[database]\nd = 4\n")
    assert change.dropped() == ["DEFAULT.c", "database.e"]
    assert change.dropped(["database.*"]) == ["DEFAULT.c"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "[levels]\nx = auto\n"),
        ("[other]\nx = 1", "[other]\nx = 1\n\n[levels]\nx = auto\n"),
        ("[LEVELS]\n#x = 1\n[other]\n", "[LEVELS]\nx = auto\n#x = 1\n[other]\n"),
        ("[levels]\nx = 1\n[levels]\nx =\n", "[levels]\nx = 1\n[levels]\nx = auto\n"),
        ("[levels]\nx: zed\n", "[levels]\nx: zed\n"),
    ],
)
def test_an_option_gets_its_default_only_if_it_has_no_value(before, after):
    assert ini.with_default(before, "levels.x", "auto") == after


def test_an_upgrade_check_tells_a_warning_from_a_failure_and_a_crash():
    table = """a deprecation warning
+-----------------------+
| Upgrade Check Results |
+-----------------------+
| Check: Cells v2       |
| Result: Success       |
| Details: None         |
+-----------------------+
| Check: Machine type   |
| Result: Warning       |
| Details:  Some have   |
|   none set.           |
+-----------------------+
"""
    commands = Migrations(check=["status"], check_defect="no such option")
    assert warnings_of(commands, Result(1, table)) == ["Warning: Machine type: Some have none set."]
    assert "known defect" in warnings_of(commands, Result(255, "Error: no such option"))[0]
    with pytest.raises(CommandFailed, match="exited with 2:\n    Failure: Machine type"):
        warnings_of(commands, Result(2, table.replace("Warning", "Failure") + "no such option"))
    with pytest.raises(CommandFailed, match="ImportError"):
        warnings_of(commands, Result(1, "ImportError"))

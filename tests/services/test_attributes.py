from ipaddress import IPv4Network
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, field_validator

from tests.services.shop import Shop
from trueup.allocation import IntPool
from trueup.model.errors import InputError
from trueup.model.scalars import Plain
from trueup.services import Fixed, Part, Secret, Service, allocated
from trueup.services.catalog import paths
from trueup.services.instances.vault import KeyFileError

ids = IntPool("ids", 1, 50)


class Session(Part, key="asn"):
    asn: int
    role: Fixed[str] = "peer"
    password: Secret[str] | None = None
    number: int = allocated(ids)

    @field_validator("password")
    @classmethod
    def _has_no_space(cls, password):
        assert " " not in (password or ""), f"{password} has a space"
        return password


class Router(Part):
    name: str
    sessions: list[Session] = []


class Site(Service):
    routers: list[Router] = []
    spares: dict[str, Session] = {}
    pins: list[Secret[int]] = []
    label: str = ""
    speed: Literal[10, 100] = 10
    mtu: int = Field(1400, ge=68)
    ranges: set[IPv4Network] = set()

    def render(self, stack):
        sessions = [session for router in self.routers for session in router.sessions]
        if self.label == "raise":
            raise ValueError(f"cannot use {sessions[0].password} in {self!r}")
        stack.output("label", self.label)


SESSION = "routers[name=r].sessions[asn=65001]"


@pytest.fixture
def shop(sqlite):
    return Shop(sqlite, Site)


def test_reordering_a_keyed_list_changes_nothing(shop):
    routers = [{"name": name, "sessions": [{"asn": 1}, {"asn": 2}]} for name in "ab"]
    shop.done("create", "s", {"routers": routers, "ranges": ["10.0.0.0/8", "11.0.0.0/8"]})
    before = shop.show("s")
    routers = [each | {"sessions": each["sessions"][::-1]} for each in routers[::-1]]
    shop.done("update", "s", {"routers": routers, "ranges": ["11.0.0.0/8", "10.0.0.0/8"]})
    assert shop.show("s") == before


def test_what_was_shown_can_be_sent_back_whole(shop):
    shown = shop.done("create", "s", {f"{SESSION}.password": "hunter22", "pins": [1234]})
    version = shop.show("s")["version"]
    shop.done("update", "s", attributes=shown)
    assert shop.show("s")["version"] == version


def test_rules_hold_deep_in_lists_and_maps(shop):
    shop.done("create", "s", {SESSION: {}, "spares.x.asn": 7})
    for part in (SESSION, "spares.x"):
        with pytest.raises(InputError) as caught:
            shop.submit("update", "s", {f"{part}.role": "transit", f"{part}.number": 40})
        assert str(caught.value).splitlines() == [
            f"{part}.number: it is allocated from 'ids', and cannot be requested. Leave it out.",
            f'{part}.role: it is fixed, so it cannot change. It stays "peer".',
        ]
    added = shop.done("update", "s", {"routers[name=r].sessions[asn=2].role": "transit"})
    assert [session["number"] for session in added["routers"][0]["sessions"]] == [1, 3]


def test_every_mistake_comes_at_once_with_its_path(shop):
    edits = {"mut": 1, "mtu": 5, "routers[name=r].sessions": [{"asn": 1, "rol": ""}, {}]}
    with pytest.raises(InputError) as caught:
        shop.submit("create", "s", edits)
    assert sorted(str(caught.value).splitlines()) == [
        "mtu: expected greater than or equal to 68, found '5'",
        "mut: unknown key 'mut'. Did you mean 'mtu'?",
        "routers[name=r].sessions[1].asn: it is required",
        "routers[name=r].sessions[asn=1].rol: unknown key 'rol'. Did you mean 'role'?",
    ]


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"set": {"routers": [{"name": "a"}, {"name": "a"}]}}, "two items have this name"),
        ({"set": {"label": "a\0b"}}, "label: it has a character that is not text"),
        ({"set": {"label.x": 1}}, "label.x: this path leads to no attribute"),
        ({"set": {"a..b": 1}}, "is not a path"),
        ({"remove": ["routers[name=z]"]}, "nothing to remove"),
        ({"set": {"pins": "(sensitive)", "spares.n.password": "(sensitive)"}}, "Give its value"),
    ],
)
def test_a_bad_edit_is_refused_and_leaves_no_trace(shop, edits, message):
    shop.done("create", "s")
    before = shop.show("s")
    with pytest.raises(InputError, match=message):
        shop.submit("update", "s", **edits)
    assert shop.show("s") == before


def test_unquoted_text_is_read_by_the_attributes_type_and_stays_text(shop):
    active = shop.done("create", "s", {"label": Plain("1.10"), "speed": Plain("100")})
    assert (active["label"], active["speed"]) == ("1.10", 100)
    text = "${env.HOME} {{ 1 + 1 }} '; DROP TABLE instances; --"
    assert shop.submit("update", "s", {"label": text})["outputs"] == {"label": text}


def test_a_secret_is_in_no_answer_no_error_and_no_database_file(shop, sqlite):
    said = [shop.preview("create", "s", {f"{SESSION}.password": "hunter22"})]
    shop.done("create", "s", {f"{SESSION}.password": "hunter22", "pins": [73917391]})
    said.append(shop.submit("update", "s", {f"{SESSION}.password": "hunter33", "label": "raise"}))
    assert "cannot use (sensitive)" in said[-1]["error"]
    for edits in ({f"{SESSION}.password": "hunter 44"}, {"pins": ["hunter55"]}, {"label": "raise"}):
        with pytest.raises(InputError) as caught:
            shop.preview("update", "s", edits)
        said.append(str(caught.value))
    said += [shop.show("s"), shop.client.history("site", "s", None)]
    files = Path(sqlite.url.database).parent.glob("trueup.db*")
    said += [file.read_bytes() for file in files if file.is_file()]
    assert "hunter" not in str(said) and "73917391" not in str(said)


def test_a_wrong_or_lost_key_is_named_and_never_replaced(database, key_file):
    shop = Shop(database, Site)
    shop.done("create", "s", {"pins": [1]})
    assert key_file.stat().st_mode & 0o777 == 0o600
    key = key_file.read_text()
    key_file.unlink()
    with pytest.raises(KeyFileError, match="Restore it"):
        shop.reopened(Site).submit("create", "t", {"pins": [2]})
    key_file.write_text("x" * 40)
    with pytest.raises(KeyFileError, match="is not the key"):
        shop.reopened(Site).submit("create", "t", {"pins": [2]})
    assert shop.reopened(Site).show("s")["active"]["pins"] == "(sensitive)"
    key_file.write_text(key.strip() + "\r\n")
    shop.reopened(Site).done("update", "s", {"mtu": 100})


def test_the_schema_says_which_attributes_have_rules():
    session = Site.model_json_schema()["$defs"]["Session"]["properties"]
    assert session["role"]["x-fixed"] and session["number"]["readOnly"]
    assert session["password"]["anyOf"][0]["writeOnly"]


@given(
    st.lists(st.text() | st.integers(0, 99) | st.builds(paths.Key, st.just("name"), st.text())),
    st.text(),
)
def test_any_path_can_be_written_and_read_back(steps, value):
    path = ("top", *steps)
    assert paths.parse_start(f"{paths.spell(path)}={value}") == (path, f"={value}")

"""What trueup leaves in clouds and databases, and the spellings that it takes for the same."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trueup.model import values
from trueup.model.digest import Digest
from trueup.model.mark import Mark, marked, unmarked

WORDS = st.text(min_size=1)


@given(st.text(), st.builds(Mark, WORDS, WORDS, WORDS, st.booleans(), st.booleans()))
def test_a_mark_and_the_users_text_both_come_back_whole(text, mark):
    assert unmarked(marked(text, mark)) == (text, mark)


def test_a_mark_of_version_1_is_read():
    text = "Web tier [trueup/1 stack=my%20web home=0f3a address=east.servers.web protect keep]"
    assert unmarked(text) == ("Web tier", Mark("my web", "0f3a", "east.servers.web", True, True))


def test_a_mark_of_a_later_version_is_nobodys_to_take():
    _, mark = unmarked("[trueup/2 stack=web home=0f3a address=servers.web]")
    assert mark is not None and mark.stack != "web"


def test_a_digest_is_salted_and_a_stored_one_still_matches():
    assert Digest.of("hunter2") != Digest.of("hunter2")
    stored = Digest.parse(
        "pbkdf2:2000:4aaf0967631efcb0:"
        "67467f1f7000e1dcee7a75ca4448c36fe2e086101b6cadd80a42365323747295"
    )
    assert stored.matches("hunter2") and not stored.matches("hunter3")


@given(st.ip_addresses(v=6))
def test_any_spelling_of_an_address_or_a_prefix_is_the_same(address):
    assert values.address(address.exploded.upper()) == values.address(str(address))
    assert values.prefix(address.exploded) == values.prefix(f"{address}/128")
    network = ipaddress.ip_network(f"{address}/48", strict=False)
    assert values.cidr(network.exploded) == values.cidr(str(network))


@pytest.mark.parametrize("text", ["FA-16-3E-00-00-0A", "fa16.3e00.000a", "fa:16:3e:0:0:a"])
def test_any_spelling_of_a_mac_is_the_same(text):
    assert values.mac(text) == "fa:16:3e:00:00:0a"

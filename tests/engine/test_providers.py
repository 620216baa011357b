"""What the engine promises to a provider."""

import pytest

from tests.engine.depot import PROVIDER, Depot, Settings, Shelves
from trueup.kubevirt.client.errors import error_for
from trueup.model.errors import InputError, PermanentError, TemporaryError
from trueup.provider import Provider, retry
from trueup.provider.connection import Providers


def test_a_provider_that_is_not_installed_is_named():
    with pytest.raises(InputError, match="'vmware' is not installed"):
        Providers(PROVIDER).of("vmware.east")


def test_two_providers_cannot_share_a_kinds_name():
    class Other(Settings):
        provider_name = "other"

    with pytest.raises(InputError, match="'depot' and 'other' both have the kind 'shelves'"):
        Providers(PROVIDER, Provider(Other, [Shelves()], connect=None))


def test_a_value_that_is_known_only_after_apply_is_validated_before_its_write(monkeypatch):
    def validate(self, want, graph):
        if (want.resource.label or "").startswith("id"):
            yield ("label",), "label: that looks like an id"

    monkeypatch.setattr(Shelves, "validate", validate)
    depot = Depot()
    outcome = depot.apply(shelves={"a": {}, "b": {"label": "${shelves.a.id}"}})
    assert list(outcome.failed.values()) == ["label: that looks like an id"]
    assert depot.log == ["create a"]


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(retry, "time", fake := Clock())
    return fake


def test_timeouts_stay_temporary_however_long_they_take(clock):
    def call():
        clock.sleep(120)
        raise TemporaryError("no answer")

    with pytest.raises(TemporaryError, match=r"^no answer$"):
        retry.with_retries(call)


def test_retry_after_is_kept_to_in_full_or_refused(clock):
    def asking(*seconds):
        answers = [error_for(429, "busy", {"Retry-After": str(each)}) for each in seconds]

        def call():
            if answers:
                raise answers.pop(0)

        return call

    retry.with_retries(asking(90))
    assert clock.now == 90
    with pytest.raises(PermanentError, match="asks to wait 900 s"):
        retry.with_retries(asking(900))

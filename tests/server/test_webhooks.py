import threading

import pytest

from tests.harness.tenant import until
from tests.server.receiver import Receiver

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("cloudless")]


def test_events_arrive_signed_and_in_order_whatever_other_receivers_do(cloudless, team):
    def webhook(*words):
        return cloudless.work.run("webhook", *words, *cloudless.place)

    def answer(event):
        return 500 if event["data"]["name"] == "stuck" and not mended.is_set() else 200

    api, mended, ended = (
        cloudless.client("ann", "member", team),
        threading.Event(),
        threading.Event(),
    )
    root = cloudless.client("root")
    with (
        Receiver(answer) as every,
        Receiver() as some,
        Receiver(lambda _: ended.wait() and 500) as dead,
    ):
        try:
            dead.secret = webhook("create", "dead", dead.url).out.strip()
            some.secret = webhook(
                "create", "some", some.url, "--events", "finished,fail*"
            ).out.strip()
            every.secret = root.ok(
                "POST", "/webhooks", 201, json={"name": "every", "url": every.url}
            )["secret"]
            api.create("note", "stuck", password="hunter22", text="private")
            api.create("note", "free")
            histories = {
                name: [e["sequence"] for e in api.read(f"/services/note/{name}/history")["items"]]
                for name in ("stuck", "free")
            }
            until(lambda: every.sequences("free") == histories["free"], "the deliveries")
            until(lambda: len(every.tried) > len(every.taken) + 1, "another try")
            assert len({id for id, event in every.tried if event["data"]["name"] == "stuck"}) == 1
            listed = {each["name"]: each for each in webhook("list", "--json").json}
            assert (listed["every"]["waiting"], listed["every"]["error"]) == (4, "it answered 500")
            mended.set()
            until(lambda: every.sequences("stuck") == histories["stuck"], "the deliveries")
            until(lambda: len(some.taken) == 2, "the deliveries")
            assert {event["type"] for event in some.taken} == {"instance.finished"}
            assert not any(text in str(every.taken) for text in ("hunter22", "private"))
            assert every.secret not in root.get("/webhooks").text
        finally:
            ended.set()
            for each in root.read("/webhooks")["items"]:
                webhook("delete", each["name"])


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"url": "ftp://127.0.0.1/"}, "takes a URL"),
        ({"url": "http://me:pw@127.0.0.1/"}, "cannot hold a login"),
        ({"url": "http://127.0.0.1/", "events": ["finishd"]}, "Did you mean 'finished'"),
    ],
)
def test_a_mistake_in_a_webhook_is_refused(cloudless, body, complaint):
    problem = cloudless.client("root").ok("POST", "/webhooks", 422, json=body | {"name": "w"})
    assert complaint in problem["detail"]

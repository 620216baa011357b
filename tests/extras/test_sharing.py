"""Who may mount a share."""

from tests.harness.proxy import Reply


def test_a_rules_level_changes_in_place_where_manila_can_do_that(member, work, proxy):
    def stack(**level):
        access = [{"to": "10.0.0.0/24", **level}]
        work.stack(shares={"s": {"protocol": "nfs", "size": 1, "access": access}})

    def rule():
        share = member.one("shares", "s")["id"]
        (found,) = member.call("share", "GET", f"/share-access-rules?share_id={share}")
        return found["id"], found["access_level"], found["state"]

    def as_an_older_manila(request):
        return Reply(406) if "2.88" in str(request.headers) else None

    stack(level="ro")
    work.apply()
    id, *_ = rule()
    stack()
    assert not work.changes()["shares.s"]["downtime"]
    work.apply()
    assert rule() == (id, "rw", "active")

    proxy.rule = as_an_older_manila
    stack(level="ro")
    change = work.changes()["shares.s"]
    assert change["downtime"] and "10.0.0.0/24 loses access" in change["reason"]
    work.apply()
    assert rule()[1:] == ("ro", "active") and work.plan() == {}

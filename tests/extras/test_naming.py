"""Zones and records, as Designate takes them and BIND serves them."""

from tests.harness.proxy import Reply


def test_a_record_is_served_though_designate_first_says_error(member, work, proxy):
    def says_error(request):
        reply = request.forward()
        return Reply(reply.status, reply.body.replace(b'"PENDING"', b'"ERROR"'), reply.headers)

    zone = f"{member.name}.example"
    work.stack(
        dns_zones={"z": {"name": zone, "email": "a@b.example"}},
        dns_records={"caa": {"zone": "z", "type": "CAA", "values": ['0 issue "ca.example"']}},
    )
    proxy.rule = lambda request: says_error(request) if "/zones" in request.path else None

    assert "is in ERROR until" in work.run("apply", work.file, "--yes").err
    assert member.dig(f"caa.{zone}", "CAA") == ['0 issue "ca.example"']
    assert work.plan() == {}


def test_a_record_that_stays_in_error_is_not_taken_for_done_by_the_next_run(member, work, proxy):
    def says_error(request):
        reply = request.forward()
        return Reply(reply.status, reply.body.replace(b'"ACTIVE"', b'"ERROR"'), reply.headers)

    def stack(**options):
        work.stack(
            dns_zones={"z": {"name": f"{member.name}.example", "email": "a@b.example"}},
            dns_records={"www": {"zone": "z", "type": "A", "values": ["192.0.2.1"], **options}},
        )

    stack()
    work.apply()
    stack(timeout="1s")
    proxy.rule = lambda request: says_error(request) if "/recordsets" in request.path else None
    assert work.plan() == {"dns_records.www": "update"}
    assert "designate-worker's log" in work.refused()

    proxy.rule = lambda request: None
    assert work.plan() == {}

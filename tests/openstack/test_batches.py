"""A Python stack's batches, as the cloud sees them."""

TIERS = """
    from trueup import Stack
    from trueup.openstack import Server
    stack = Stack("test")

    def tier(name):
        for number in (1, 2):
            server = Server(image="cirros", flavor="m1.tiny", user_data=stack.var("script", "a"))
            stack.add(f"{name}-{number}", server, batch="50%")

    tier("web")
    tier("db")
"""


def test_each_tier_that_a_function_adds_keeps_half_of_its_servers_up(member, work, proxy):
    work.file = work.write("stack.py", TIERS).name
    work.apply()
    doomed, tiers_up = set(), []

    def note_the_tiers_that_stay_up(request):
        if request.method == "DELETE" and "/servers/" in request.target:
            doomed.add(request.target.rpartition("/")[2])
            active = [s for s in member.list("servers") if s["status"] == "ACTIVE"]
            tiers_up.append({s["name"][:-2] for s in active if s["id"] not in doomed})

    proxy.rule = note_the_tiers_that_stay_up
    assert set(work.apply("--var", "script=b", "--allow-data-loss").values()) == {"replace"}
    assert tiers_up == [{"web", "db"}] * 4

"""Orders that run in processes of their own. They fork from one that has done the imports."""

import itertools
import multiprocessing
import os
import signal

import sqlalchemy as sa

from trueup.allocation import IntPool, PrefixPool
from trueup.allocation.netbox import NetBox
from trueup.allocation.sql import SqlTable
from trueup.services import Service, allocated
from trueup.services.catalog.catalog import Catalog
from trueup.services.client.local import LocalClient
from trueup.services.lifecycle import Lifecycle
from trueup.services.orders.order import Order
from trueup.services.reconcile.deployer import Deployer
from trueup.store.database import Database

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload([__name__, "psycopg", "alembic.command"])


class Lan(Service):
    vlan: int = allocated(IntPool("vlans", 100, 139))
    size: int
    cidr: str = allocated(PrefixPool("prefixes", "10.0.0.0/8", length=24), length="size")


def order_lans(url, numbers, start, results):
    start.wait()
    with Database(url) as database, Lifecycle(Catalog(Lan), Deployer(database)) as lifecycle:
        for n in numbers:
            order = Order("create", "lan", f"n{n}", set={"size": 22 + n % 5})
            results.put(LocalClient(lifecycle).submit(order))


def table(url):
    return SqlTable("ports", url, "ports")


def netbox_addresses(url, token, prefix):
    return NetBox(url, token).addresses("ports", prefix=prefix)


def submit(url, inventory, operation, name, die_at=None):
    """`inventory` is a function and its arguments. Each commit and each call is a step."""
    source, steps = inventory[0](*inventory[1:]), itertools.count()

    def step(*_):
        if next(steps) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def stepping(call):
        def wrapper(ticket):
            step()
            result = call(ticket)
            step()
            return result

        return wrapper

    for method in ("find", "allocate", "release"):
        setattr(source, method, stepping(getattr(source, method)))

    class Patch(Service):
        port: int | str = allocated(source)

    with Database(url) as database, Lifecycle(Catalog(Patch), Deployer(database)) as lifecycle:
        client = LocalClient(lifecycle)
        accepted = lifecycle.accept(Order(operation, "patch", name))
        sa.event.listen(database.engine, "commit", step)
        lifecycle.reconcile(accepted.id)
        claimed = [claim["value"] for claim in client.pool("ports")["claims"]]
        return client.show("patch", name, None), claimed


def was_killed(*arguments):
    process = context.Process(target=submit, args=arguments)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def kill_at_every_step(url, inventory, taken):
    """Returns how many kills there were. `taken` reads the inventory without trueup."""
    kills = 0
    for killed, finish in (("create", "retry"), ("create", "delete"), ("delete", "retry")):
        for step in itertools.count():
            if killed == "delete":
                submit(url, inventory, "create", "victim")
            died = was_killed(url, inventory, killed, "victim", step)
            # It may well be given the value that the victim has just released.
            other, _ = submit(url, inventory, "create", "other")
            found, claimed = submit(url, inventory, finish, "victim")
            assert (other["error"], found["error"]) == (None, None), (killed, step)
            assert found["phase"] == ("deleted" if "delete" in (killed, finish) else "active")
            held = sorted(each["active"]["port"] for each in (found, other) if each["active"])
            assert sorted(claimed) == sorted(set(taken())) == sorted(taken()) == held, (
                killed,
                step,
            )
            for name in ("victim", "other"):
                _, claimed = submit(url, inventory, "delete", name)
            assert claimed == taken() == []
            if not died:
                break
            kills += 1
    return kills

"""The metrics that the database holds, which are the same from every server."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from trueup.server.drift import sweep
from trueup.server.jobs import lease
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.server.runtime import Runtime
from trueup.services.instances.reader import InstanceReader
from trueup.services.pool_admin import PoolAdmin


class DatabaseCollector(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        database, lifecycle = self._runtime.database, self._runtime.lifecycle
        states = ("phase", "health")
        yield _gauges("instances", "Instances.", states, InstanceReader(database).counts().items())
        stacks = Counter((each.phase, each.health) for each in ManagedStacks(lifecycle).all())
        yield _gauges("stacks", "Kept stacks.", states, stacks.items())
        pools = PoolAdmin(lifecycle).summaries()["items"]
        for key, meaning in (
            ("used", "Values in use. Prefixes count by their space."),
            ("size", "Values in all."),
        ):
            known = (((pool["name"],), pool[key]) for pool in pools if pool[key] is not None)
            yield _gauges(f"pool_{key}", meaning, ("pool",), known)
        yield _gauge("workers", "Live workers.", sum(lease.holders(database).values()))
        with database.read() as connection:
            status = sweep.status(connection)
        yield _gauge("repair_paused", "1 while every repair is paused.", status["paused"])
        yield _gauge(
            "restored", "1 while a restored database awaits its check.", status["restored"]
        )
        if last := status["last_sweep"]:
            started = datetime.fromisoformat(last["started"]).timestamp()
            yield _gauge(
                "last_sweep_timestamp_seconds", "When the last whole sweep began.", started
            )
            yield _gauge("last_sweep_duration_seconds", "How long it took.", last["seconds"])


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"trueup_{name}", meaning, float(value))


def _gauges(
    name: str, meaning: str, labels: Sequence[str], values: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    family = GaugeMetricFamily(f"trueup_{name}", meaning, labels=labels)
    for labelled, value in values:
        family.add_metric(labelled, value)
    return family

"""One plan, as the command makes it. Prints each phase's seconds, by the clock and of CPU."""

import time
from importlib import import_module

IMPORTS = {
    "Import pydantic": ["pydantic.fields", "pydantic.main"],
    "Import requests and keystoneauth": ["requests", "keystoneauth1.identity"],
    "Import trueup and the SDK's configuration": [
        "trueup.cli.stack",
        "trueup.openstack.client.cloud",
    ],
}


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._cpu = time.monotonic() - time.process_time(), 0.0

    def lap(self, phase: str) -> None:
        wall, cpu = time.monotonic(), time.process_time()
        print(phase, wall - self._wall, cpu - self._cpu, sep="\t")
        self._wall, self._cpu = wall, cpu


def main() -> None:
    watch = Stopwatch()
    import_module("trueup.cli").collect_less_often()
    watch.lap("Start Python and click")
    for phase, modules in IMPORTS.items():
        for module in modules:
            import_module(module)
        watch.lap(phase)

    from pathlib import Path

    from trueup.cli.options import Setting, Vars
    from trueup.cli.stack import opened
    from trueup.cli.validate import expand_spec, read
    from trueup.engine.observe.clouds import observe
    from trueup.engine.plan.online import plan_from

    file = Path("estate.yaml")
    expanded = expand_spec(read(file, Vars()))
    watch.lap("Read and check the file")
    with opened(expanded, file, Setting(), writing=False) as run:
        watch.lap("Log in and read the record")
        readings = observe(expanded, run.connections, run.ledger)
        watch.lap("List the cloud")
        assert not plan_from(expanded, readings).changes
        watch.lap("Plan")


if __name__ == "__main__":
    main()

"""Starting and stopping the extras. The caller holds the sandbox's lock."""

import os
import shutil
from collections.abc import Collection, Iterable

from trueup.sandbox import install
from trueup.sandbox.extras import bind, config
from trueup.sandbox.local import ports, process
from trueup.sandbox.local.layout import BEHIND_EXTRAS, EXTRAS, Sandbox
from trueup.sandbox.local.progress import stage


def are_up(sandbox: Sandbox, names: Iterable[str]) -> bool:
    return all(process.ready(sandbox, name).pid() for name in names)


def start(sandbox: Sandbox, names: Collection[str]) -> None:
    missing = [name for name in EXTRAS if name in names and not are_up(sandbox, [name])]
    if not missing:
        return
    install.install_extras()
    if not sandbox.extra_packages.exists():
        sandbox.extra_packages.symlink_to(install.extras_dir())
    stop(sandbox, missing)
    try:
        for name in missing:
            _prepare(sandbox, name)
        with stage(f"starting {', '.join(missing)}"):
            for name in missing:
                _launch(sandbox, name)
            process.wait_until_ready(sandbox, missing)
    except BaseException:
        stop(sandbox, missing)
        raise
    for name in missing:
        sandbox.wish_for(name).parent.mkdir(exist_ok=True)
        sandbox.wish_for(name).touch()


def stop(sandbox: Sandbox, names: Collection[str] = EXTRAS) -> None:
    daemons = [*names, "named"] if "designate" in names else names
    process.kill(process.parent(sandbox, name) for name in daemons)
    process.kill(process.worker(sandbox, name) for name in names)


def _prepare(sandbox: Sandbox, name: str) -> None:
    for listener in (name, *BEHIND_EXTRAS.get(name, ())):
        ports.check(sandbox.port_of(listener), 1)
    if not sandbox.initialised(name).exists():
        shutil.rmtree(sandbox.home(name), ignore_errors=True)
        sandbox.home(name).mkdir()
    config.write(sandbox, name)
    if name == "designate" and bind.can_run():
        bind.start(sandbox)


def _launch(sandbox: Sandbox, name: str) -> None:
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, (sandbox.import_path, sandbox.extra_packages))),
        "HOME": str(sandbox.etc),  # Barbican finds its file only there.
    }
    launched = install.launch(sandbox, name, "extra", name, **variables)
    process.parent(sandbox, name).record(launched.pid)

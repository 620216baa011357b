"""The process of one extra: `python -m trueup.sandbox.runtime.extra DIR SERVICE`.

It forks no worker, since some of them start threads while they load. `reset` starts it anew.
"""

import gc
import os
import sys
from pathlib import Path
from typing import Any

from trueup.sandbox.local import process
from trueup.sandbox.local.layout import EXTRAS, REGION, Sandbox
from trueup.sandbox.runtime import host, seed, web

MODULES = {
    "octavia": "load_balancer",
    "designate": "dns",
    "barbican": "key_manager",
    "swift": "object_store",
    "manila": "shares",
    "heat": "orchestration",
}
PATHS = {"swift": "/v1/AUTH_%(project_id)s", "manila": "/v2", "heat": "/v1/%(project_id)s"}


def _add_to_catalog(sandbox: Sandbox, name: str) -> None:
    identity: Any = seed.connect(sandbox).identity
    for half_made in identity.services(type=EXTRAS[name]):
        identity.delete_service(half_made)
    service = identity.create_service(name=name, type=EXTRAS[name])
    url = sandbox.url(name) + PATHS.get(name, "")
    for interface in ("public", "internal", "admin"):
        identity.create_endpoint(
            service_id=service.id, interface=interface, url=url, region_id=REGION
        )


def main(sandbox: Sandbox, name: str) -> None:
    service: Any = host.enter(sandbox, name, MODULES[name])

    def initialise() -> None:
        service.initialise(sandbox)
        _add_to_catalog(sandbox, name)
        sandbox.initialised(name).touch()

    # In a child: an HTTP call before Swift patches `select` would break its later ones.
    if not sandbox.initialised(name).exists():
        process.worker(sandbox, name).record(pid := host.fork(initialise))
        if host.wait(pid):
            sys.exit(f"{name}: could not create the database")
    app = service.load(sandbox)
    service.start(sandbox)
    gc.freeze()
    gc.enable()
    # Swift runs on eventlet, which has a server of its own.
    has_server = hasattr(service, "listen")
    serve = service.listen(sandbox, app) if has_server else web.listen(sandbox, name, app).serve
    process.ready(sandbox, name).record(os.getpid())
    serve()


if __name__ == "__main__":
    main(Sandbox.load(Path(sys.argv[1])), sys.argv[2])

"""Cinder: API, scheduler and a volume service that stores nothing, in one process."""

from cinder import monkey_patch

monkey_patch.patch(backend="threading")  # Has to precede the other imports from cinder.

import contextlib
import sys
from typing import Any
from wsgiref.types import WSGIApplication

from cinder import context, coordination, objects, policy, service
from cinder.db import migration
from cinder.tests.fake_driver import FakeLoggingVolumeDriver
from cinder.wsgi import wsgi
from oslo_config import cfg
from oslo_db.exception import DBError

from trueup.sandbox.local.layout import Sandbox


class SandboxDriver(FakeLoggingVolumeDriver):
    """Upstream's fake driver, made to accept images without needing qemu-img."""

    def clone_image(self, *args: Any, **kwargs: Any) -> tuple[None, bool]:
        return None, True


class OwnHeartbeat(service.Service):
    """Upstream keeps one record's id for a whole process, so only the last service would report."""

    def report_state(self) -> None:
        admin = context.get_admin_context()
        with contextlib.suppress(DBError):  # an error would end the timer
            record = objects.Service.get_by_args(admin, self.host, self.binary)
            record.report_count += 1
            record.save()


def initialise(sandbox: Sandbox) -> None:
    cfg.CONF(sys.argv[1:], project="cinder")
    migration.db_sync()


def load(sandbox: Sandbox) -> WSGIApplication:
    app: WSGIApplication = wsgi.initialize_application()
    policy.init()
    coordination.COORDINATOR.stop()
    return app


def start(sandbox: Sandbox) -> None:
    coordination.COORDINATOR.start()
    OwnHeartbeat.create(
        binary="cinder-volume", host=f"{cfg.CONF.host}@fake", service_name="fake"
    ).start()
    OwnHeartbeat.create(binary="cinder-scheduler").start()

"""BIND, from Debian's packages: the name server that Designate drives."""

import base64
import shutil
import subprocess
import time

from trueup.sandbox.local import debian, ports, process
from trueup.sandbox.local.layout import LOOPBACK, Sandbox, SandboxError
from trueup.sandbox.local.progress import stage

TREE = debian.CACHE / "bind"
KEY = 'key "rndc-key" {{ algorithm hmac-sha256; secret "{secret}"; }};\n'
# Nothing here lets BIND ask another server: no recursion, no root keys, no NOTIFY to NS records.
NAMED_CONF = """
controls {{ inet {ip} port {rndc} allow {{ {ip}; }} keys {{ "rndc-key"; }}; }};
options {{
    directory "."; pid-file none; session-keyfile none;
    listen-on port {named} {{ {ip}; }}; listen-on-v6 {{ none; }};
    recursion no; dnssec-validation no; notify no;
    allow-new-zones yes; allow-notify {{ {ip}; }}; request-ixfr no;
}};
"""


def can_run() -> bool:
    return shutil.which("apt-get") is not None


def start(sandbox: Sandbox) -> None:
    if not TREE.exists():
        with stage(f"unpacking Debian's BIND into {TREE}, once"):
            debian.unpack(TREE, "bind9", "bind9-libs", "bind9-utils", "bind9-dnsutils")
    debian.wrap(("named", "rndc", "dig"), debian.environment(TREE), sandbox.bin)
    home = sandbox.home("designate") / "bind"
    home.mkdir(exist_ok=True)
    key = KEY.format(secret=base64.b64encode(sandbox.password.encode()).decode())
    listeners = {name: sandbox.port_of(name) for name in ("named", "rndc")}
    (home / "named.conf").write_text(key + NAMED_CONF.format(ip=LOOPBACK, **listeners))
    (home / "rndc.conf").write_text(key + 'options { default-key "rndc-key"; };\n')
    with (sandbox.logs / "named.log").open("a") as log:
        named = subprocess.Popen(
            [sandbox.bin / "named", "-g", "-n", "1", "-c", home / "named.conf"],
            env={},
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    process.parent(sandbox, "named").record(named.pid)
    deadline = time.monotonic() + process.START_TIMEOUT_S
    while not ports.answers(listeners["rndc"]):
        if named.poll() is not None or time.monotonic() > deadline:
            raise SandboxError(f"named did not start, see {sandbox.logs / 'named.log'}")
        time.sleep(0.05)


def target(sandbox: Sandbox) -> dict[str, object]:
    """The options with which a pool of Designate's drives it."""
    return {
        "host": LOOPBACK,
        "port": sandbox.port_of("named"),
        "rndc_host": LOOPBACK,
        "rndc_port": sandbox.port_of("rndc"),
        "rndc_bin_path": str(sandbox.bin / "rndc"),
        "rndc_config_file": str(sandbox.home("designate") / "bind/rndc.conf"),
        "clean_zonefile": "true",
    }

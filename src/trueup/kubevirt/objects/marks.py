"""What trueup keeps in an object's metadata, and the object without all that a server adds."""

import hashlib

from trueup.kubevirt.objects.paths import Keys, at, copied, items_at, map_at, put
from trueup.model.graph import Raw
from trueup.model.mark import Mark, unmarked

STACK_LABEL = "trueup/stack"
RECORD_LABEL = "trueup/record"
STASH_LABEL = "trueup/stash"
MARK: Keys = ("metadata", "annotations", "trueup/mark")
APPLIED: Keys = ("metadata", "annotations", "trueup/applied")
STACK: Keys = ("metadata", "labels", STACK_LABEL)
OWN = (MARK, APPLIED, STACK)
GROWN_TO: Keys = ("metadata", "annotations", "trueup/size")
"""On a data volume whose claim has grown."""
OUTDATED_POD: Keys = ("metadata", "annotations", "trueup/outdated-pod")
"""On a machine: the instance and node that ran it when its placement or interfaces changed."""

JOINED = "trueup"
"""A key beside `spec` and `status`, for the objects that were read along with this one."""
AWAITED: Keys = (JOINED, "awaited")
"""Set on an object that was read at the end of a wait."""

_SERVERS = (
    ("status",),
    (JOINED,),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ("metadata", "annotations", "kubemacpool.io/transaction-timestamp"),
    ("metadata", "creationTimestamp"),
    ("metadata", "deletionGracePeriodSeconds"),
    ("metadata", "deletionTimestamp"),
    ("metadata", "generation"),
    ("metadata", "managedFields"),
    ("metadata", "resourceVersion"),
    ("metadata", "selfLink"),
    ("metadata", "uid"),
)


def stack_label(stack: str, home: str) -> str:
    """Lets the server pick out a stack's objects. A stack's name may not fit in a label."""
    return hashlib.sha256(f"{home}/{stack}".encode()).hexdigest()[:20]


def put_mark(body: Raw, mark: Mark) -> None:
    put(body, MARK, str(mark))
    put(body, STACK, stack_label(mark.stack, mark.home))


def mark_of(raw: Raw) -> Mark | None:
    """Controllers copy annotations to what they make, so such an object bears no mark."""
    return None if controller_of(raw) else unmarked(at(raw, MARK))[1]


def controller_of(raw: Raw) -> Raw | None:
    owners = items_at(raw, "metadata.ownerReferences")
    return next((owner for owner in owners if owner.get("controller")), None)


def is_bookkeeping(raw: Raw) -> bool:
    """A stack's record, its Lease, or a replacement's stash."""
    return bool(map_at(raw, "metadata.labels").keys() & {RECORD_LABEL, STASH_LABEL})


def is_deleting(raw: Raw) -> bool:
    return at(raw, "metadata.deletionTimestamp") is not None


def cleaned(raw: Raw) -> Raw:
    """A copy with only what a person could have written."""
    metadata = raw.get("metadata")
    if isinstance(metadata, dict):  # the bulk of an object, and not worth copying
        raw = raw | {"metadata": metadata | {"managedFields": None}}
    body: Raw = copied(raw | {"status": None, JOINED: None})
    for path in (*_SERVERS, *OWN, GROWN_TO, OUTDATED_POD):
        put(body, path, None)
    return body

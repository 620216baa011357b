"""What a data volume's spec says about its contents, apart from how that is written."""

import re
from typing import Any

from trueup.kubevirt.objects.comparison import covers
from trueup.kubevirt.objects.defaults import plain
from trueup.kubevirt.objects.marks import JOINED
from trueup.kubevirt.objects.paths import Keys, at, copied, leaves, map_at, put
from trueup.model.graph import Raw

CLAIM: Keys = (JOINED, "claim")
"""Where a data volume that was read has its claim."""

_SIZE = ("resources", "requests", "storage")
_ACCESS = ("secretRef", "certConfigMap", "extraHeaders", "secretExtraHeaders", "pullMethod")
_LOGIN = re.compile(r"(?<=://)[^/@]*@")


def size_path(spec: Raw) -> Keys:
    return ("pvc" if "pvc" in spec else "storage", *_SIZE)


def size_in(spec: Raw) -> Any:
    return at(spec, size_path(spec))


def same_contents(held: Raw, wanted: Raw, volume: Raw | None) -> bool:
    """Whether the `volume`, which was made from the spec `held`, is what `wanted` describes.

    Its size does not count, nor does what `wanted` leaves out.
    """
    imported = at(volume, "status.phase") == "Succeeded"
    has = _contents(held, imported)
    # The claim shows what the cluster has chosen where the spec was silent.
    has["claim"] = map_at(volume, (*CLAIM, "spec")) | has["claim"]
    return all(
        covers(path, plain(path, at({"spec": has}, path)), plain(path, value))
        for path, value in leaves(_contents(wanted, imported), ("spec",))
    )


def _contents(written: Raw, imported: bool) -> Raw:
    spec: Raw = copied(written)
    claim = spec.pop(size_path(spec)[0], None)
    spec["claim"] = claim if isinstance(claim, dict) else {}
    put(spec["claim"], _SIZE, None)
    if not imported:
        return spec
    # How the source is reached matters only until it has been read.
    for source in (each for each in map_at(spec, "source").values() if isinstance(each, dict)):
        for key in _ACCESS:
            source.pop(key, None)
        if isinstance(url := at(source, "url"), str):
            source["url"] = _LOGIN.sub("", url)
    return spec

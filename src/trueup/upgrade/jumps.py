"""Refuses an upgrade across more releases than upstream supports. No I/O."""

from collections.abc import Iterator, Mapping

from trueup.model.errors import Problem
from trueup.upgrade.finding import HostFinding
from trueup.upgrade.fleet.releases import OpenStackRelease


def unsupported(
    application: str, findings: Mapping[str, HostFinding], releases: Mapping[str, OpenStackRelease]
) -> Iterator[Problem]:
    """`releases` has every host's present one, since those that are left out must keep up too."""
    left_out = [name for name in releases if name not in findings]
    oldest = min(left_out, key=releases.__getitem__, default=None)
    for name, finding in findings.items():
        present, target = finding.release, finding.new_release
        if not (present and target and finding.changes_release):
            continue
        if stops := present.stops_before(target):
            yield Problem(
                f"{application} cannot go from {present} to {target}: upstream supports the next "
                "release, or from one SLURP release (2023.1, 2024.1, ...) to the next. "
                f"Go to {', then '.join(map(str, stops))} first, with `packages.suite` or "
                "`packages.version`.",
                None,
                name,
            )
        elif oldest and (stops := releases[oldest].stops_before(target)):
            yield Problem(
                f"{application} {target} cannot work with {releases[oldest]} on {oldest}. "
                f"Upgrade {oldest} to {stops[-1]} first.",
                None,
                name,
            )

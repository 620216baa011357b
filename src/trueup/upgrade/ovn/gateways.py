"""Which chassis has which gateway port, and which would take it over. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from trueup.model.errors import RefusedError


@dataclass(frozen=True)
class GatewayPort:
    """A router's gateway port, or an external port. The live chassis of highest priority has it."""

    id: str
    """Neutron's."""
    chassis: str | None
    priorities: Mapping[str, int]
    """Of each chassis that may have it."""
    cut_off: Collection[str] = ()
    """Those of them that have no bridge to its physical network. OVN would use them anyway."""

    def first_choice(self, among: Collection[str]) -> str | None:
        candidates = [chassis for chassis in self.priorities if chassis in among]
        return max(candidates, key=self.priorities.__getitem__, default=None)


@dataclass(frozen=True)
class Gateways:
    ports: Sequence[GatewayPort] = ()
    unreadable: str | None = None
    """Why the ports are not known. That matters only if a gateway is to be drained."""

    def shared_by(self, chassis: str | None) -> set[str]:
        """The ports that the chassis has, or stands by for."""
        return {port.id for port in self.ports if chassis in port.priorities}

    def evacuate(self, chassis: str, hosts: Mapping[str, str]) -> dict[str, str]:
        """The host that each of the chassis's ports goes to. `hosts` has the usable chassis."""
        if self.unreadable:
            raise RefusedError(self.unreadable)
        targets, stranded = {}, []
        for port in self.ports:
            if port.chassis != chassis:
                continue
            target = port.first_choice(hosts)
            if target and target in port.cut_off:
                raise RefusedError(
                    f"gateway port {port.id} would go to {hosts[target]}, which has no bridge to "
                    f"the port's physical network. Take the chassis {target} off the port's list "
                    "in OVN, add the network to its ovn-bridge-mappings, or set `drain: false`."
                )
            if target:
                targets[port.id] = hosts[target]
            else:
                stranded.append(port.id)
        if stranded:
            more = f" and {len(stranded) - 5} more" if len(stranded) > 5 else ""
            raise RefusedError(
                f"nowhere to go for gateway port {', '.join(stranded[:5])}{more}: no other live "
                "chassis stands by. Add a gateway chassis, or set `drain: false`."
            )
        return targets

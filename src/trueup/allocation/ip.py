"""Pools of IPv4 and IPv6 addresses and prefixes."""

from collections.abc import Iterable, Mapping
from ipaddress import (
    IPv4Address,
    IPv4Network,
    IPv6Address,
    IPv6Network,
    ip_interface,
    ip_network,
)
from itertools import chain
from typing import Any, Literal

from trueup.allocation.pools import Pool
from trueup.allocation.source import AllocationError
from trueup.allocation.spans import Span, merged, without

Network = IPv4Network | IPv6Network
Networks = Iterable[str | Network]
Exclusions = Iterable[str | Network | IPv4Address | IPv6Address]


def nested_scope(prefix: str, outer: str) -> str:
    """The scope of what is taken from within a prefix, which may have a scope itself."""
    return f"{prefix}@{outer}" if outer else prefix


class IpPool(Pool):
    """Without networks of its own, it serves `allocated(pool, within=...)`."""

    _skip = 0

    def __init__(
        self,
        name: str,
        networks: Networks,
        scopes: Mapping[Any, Networks] | None,
        exclude: Exclusions,
        pick: Literal["lowest", "random"],
        per_team: int | None,
    ) -> None:
        if networks and scopes:
            raise ValueError(f"pool '{name}' takes either networks or scopes")
        if callable(pick):
            raise ValueError(f"pool '{name}': pick is 'lowest' or 'random'")
        self._networks = {
            str(scope): list(map(ip_network, each))
            for scope, each in (scopes or {"": networks}).items()
        }
        excluded = [ip_network(item) for item in exclude]
        own = list(chain.from_iterable(self._networks.values()))
        if len({network.version for network in [*own, *excluded]}) > 1:
            raise ValueError(f"pool '{name}' mixes IPv4 and IPv6. Make a pool for each.")
        self.networks = own
        self._holes = merged(map(_whole, excluded))
        super().__init__(
            name, {s: self._usable(n) for s, n in self._networks.items()}, pick, per_team
        )

    def spans(self, scope: str) -> list[Span]:
        return super().spans(scope) if self.networks else self._usable(self._networks_in(scope))

    def _definition(self) -> object:
        return self._spans, self._holes, self._skip

    def _usable(self, networks: list[Network]) -> list[Span]:
        return list(without(merged(filter(None, map(self._part, networks))), self._holes))

    def _part(self, network: Network) -> Span | None:
        return _whole(network)

    def _networks_in(self, scope: str) -> list[Network]:
        if self.networks:
            return self._networks.get(scope) or self.networks
        try:
            return [ip_network(scope.partition("@")[0])]
        except ValueError:
            raise AllocationError(f"pool '{self.name}' needs a prefix, not '{scope}'") from None

    def _address(self, number: int, scope: str) -> IPv4Address | IPv6Address:
        return type(self._networks_in(scope)[0].network_address)(number)

    def _same_family(self, network: Network, scope: str) -> Span:
        if network.version != self._networks_in(scope)[0].version:
            raise ValueError(network)
        return _whole(network)


class AddressPool(IpPool):
    """The hosts of some networks, less the first `skip` of each."""

    def __init__(
        self,
        name: str,
        *networks: str | Network,
        scopes: Mapping[Any, Networks] | None = None,
        exclude: Exclusions = (),
        skip: int = 0,
        pick: Literal["lowest", "random"] = "lowest",
        per_team: int | None = None,
    ) -> None:
        self._skip = max(skip, 0)
        super().__init__(name, networks, scopes, exclude, pick, per_team)

    def value(self, span: Span, scope: str) -> str:
        return str(self._address(span.first, scope))

    def parse(self, value: Any, scope: str) -> Span:
        return self._same_family(ip_network(ip_interface(str(value)).ip), scope)

    def interface(self, value: str, scope: str) -> str:
        """The address with the length of its network."""
        address = ip_interface(value).ip
        network = next(each for each in self._networks_in(scope) if address in each)
        return f"{address}/{network.prefixlen}"

    def _part(self, network: Network) -> Span | None:
        first, last = _whole(network)
        if network.num_addresses > 2:  # a point-to-point link has no address to spare
            first, last = first + 1, last - (network.version == 4)
        return Span(first + self._skip, last) if first + self._skip <= last else None


class PrefixPool(IpPool):
    """Prefixes that never overlap, of `length` unless an attribute asks for another."""

    def __init__(
        self,
        name: str,
        *networks: str | Network,
        length: int,
        scopes: Mapping[Any, Networks] | None = None,
        exclude: Exclusions = (),
        pick: Literal["lowest", "random"] = "lowest",
        per_team: int | None = None,
    ) -> None:
        super().__init__(name, networks, scopes, exclude, pick, per_team)
        self.length = length
        for network in self.networks:
            if not network.prefixlen <= length <= network.max_prefixlen:
                raise ValueError(f"pool '{name}': {network} has no prefixes of length {length}")

    def width(self, scope: str, length: int | None) -> int:
        bits = self._networks_in(scope)[0].max_prefixlen
        length = self.length if length is None else length
        if not 0 <= length <= bits:
            raise AllocationError(f"pool '{self.name}' has no prefixes of length {length}")
        return 1 << (bits - length)

    def value(self, span: Span, scope: str) -> str:
        address = self._address(span.first, scope)
        return f"{address}/{address.max_prefixlen - span.size.bit_length() + 1}"

    def parse(self, value: Any, scope: str) -> Span:
        return self._same_family(ip_network(str(value)), scope)


def _whole(network: Network) -> Span:
    return Span(int(network.network_address), int(network.broadcast_address))

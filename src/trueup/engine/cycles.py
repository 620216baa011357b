"""Order and cycles in a directed graph, given as what each node must follow."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def components(follows: Mapping[N, Collection[N]]) -> Iterator[list[N]]:
    """Tarjan's strongly connected components, each after those that it follows.

    graphlib stops at the first cycle; a plan may have a thousand, and must find them all.
    """
    number: dict[N, int] = {}
    lowest: dict[N, int] = {}
    open_nodes: list[N] = []
    for root in follows:
        trail = [] if root in number else [(root, iter(follows[root]))]
        while trail:
            node, rest = trail[-1]
            if node not in number:
                number[node] = lowest[node] = len(number)
                open_nodes.append(node)
            for other in rest:
                if other not in number:
                    trail.append((other, iter(follows[other])))
                    break
                lowest[node] = min(lowest[node], lowest.get(other, lowest[node]))
            else:
                trail.pop()
                if trail:
                    lowest[trail[-1][0]] = min(lowest[trail[-1][0]], lowest[node])
                if lowest[node] == number[node]:
                    component: list[N] = []
                    while node in lowest:
                        component.append(open_nodes.pop())
                        del lowest[component[-1]]
                    yield component[::-1]


def is_cycle(component: list[N], follows: Mapping[N, Collection[N]]) -> bool:
    return len(component) > 1 or component[0] in follows[component[0]]


def loop(component: list[N], follows: Mapping[N, Collection[N]]) -> list[N]:
    """One way round a cycle, ending where it starts."""
    members, node = set(component), component[0]
    trail: dict[N, None] = {}
    while node not in trail:
        trail[node] = None
        node = next(other for other in follows[node] if other in members)
    way = list(trail)
    return [*way[way.index(node) :], node]

"""Routes take the fewest hops, and of those the one whose nodes come first in node order.

The engine compiles `find_route` as it stands, so it uses arrays and nothing else.
"""

from typing import NamedTuple

import numpy as np

_MOST_CACHED = 1 << 22


class Routes(NamedTuple):
    """The links that are up, and the trees of shortest paths that have been needed so far.

    Links are sorted by `src`, then `dst`; those from node n are `first[n]` up to `first[n + 1]`.
    `number` has each one's number among all links.
    Tree t is rooted at `roots[t]`. It holds each node's link on its way to the root, in `inward`,
    and the link that reaches it on the way from the root, in `outward`.
    `component` numbers the parts into which failures have cut the graph, and is -1 at a node that
    is down.
    """

    number: np.ndarray
    first: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    reverse: np.ndarray
    roots: np.ndarray
    inward: np.ndarray
    outward: np.ndarray
    centre: int
    component: np.ndarray
    depth: np.ndarray
    frontier: np.ndarray
    path: np.ndarray


def prepare_routes(
    nodes: int, src: np.ndarray, dst: np.ndarray, hub: int, up: np.ndarray
) -> Routes:
    """Routes over the links from `src` to `dst` that are `up`, each of which has its reverse."""
    number = np.flatnonzero(up)[np.argsort(src[up] * nodes + dst[up], kind="stable")]
    src, dst = src[number], dst[number]
    first = np.searchsorted(src, np.arange(nodes + 1))
    reverse = np.lexsort((src, dst))
    trees = 1 + min(nodes, max(_MOST_CACHED // nodes, 1))
    centre = dst[first[hub]] if first[hub + 1] - first[hub] == 1 else hub
    inward, outward = np.empty((2, trees, nodes), np.int32)
    depth, frontier, path = np.empty((3, nodes), np.int64)
    roots = np.full(trees, -1)
    links, component = (number, first, src, dst, reverse), np.zeros(nodes, int)
    return Routes(*links, roots, inward, outward, int(centre), component, depth, frontier, path)


def has_route(routes: Routes, src: int, dst: int) -> bool:
    """Whether both nodes are up, and links that are up join them."""
    return routes.component[src] >= 0 and routes.component[src] == routes.component[dst]


def find_route(routes: Routes, src: int, dst: int) -> int:
    """Put the links from `src` to `dst` in `routes.path`, and return how many they are.

    There must be a route.
    """
    first, path = routes.first, routes.path
    hops, last = 0, -1
    # A leaf has one way in and out, so that a star of any size needs no tree.
    if src != dst and first[src + 1] - first[src] == 1:
        path[0], hops, src = first[src], 1, routes.dst[first[src]]
    if src != dst and first[dst + 1] - first[dst] == 1:
        last, dst = routes.reverse[first[dst]], routes.dst[first[dst]]

    low, high = first[src], first[src + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if routes.dst[middle] < dst else (low, middle)
    if src != dst and routes.dst[low] == dst:
        path[hops], hops, src = low, hops + 1, dst

    if src != dst:
        # Most traffic starts or ends at the hub, whose one tree serves both directions.
        root = routes.centre if dst == routes.centre else src
        tree = 0 if root == routes.centre else 1 + root % (len(routes.roots) - 1)
        inward, outward, depth = routes.inward[tree], routes.outward[tree], routes.depth
        if routes.roots[tree] != root:
            routes.roots[tree] = root
            for node in range(len(depth)):
                depth[node] = -1
            routes.frontier[0], depth[root], done, found = root, 0, 0, 1
            while done < found:
                node, done = routes.frontier[done], done + 1
                for link in range(first[node], first[node + 1]):
                    other, back = routes.dst[link], routes.reverse[link]
                    if depth[other] < 0:
                        depth[other], outward[other], inward[other] = depth[node] + 1, link, back
                        routes.frontier[found], found = other, found + 1
                    elif depth[other] == depth[node] + 1 and back < inward[other]:
                        inward[other] = back
        if root == dst:
            while src != dst:
                path[hops], hops, src = inward[src], hops + 1, routes.dst[inward[src]]
        else:
            length = 0
            while dst != src:
                routes.frontier[length], length = outward[dst], length + 1
                dst = routes.src[outward[dst]]
            for back in range(length):
                path[hops], hops = routes.frontier[length - 1 - back], hops + 1

    if last >= 0:
        path[hops], hops = last, hops + 1
    return hops

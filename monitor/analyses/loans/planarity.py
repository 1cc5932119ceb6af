"""The planar maximally filtered graph (Tumminello and others, 2005) and the tree within it.

After Di Battista and Tamassia, "On-line planarity testing". The graph starts as a spanning tree
and is held in a form that describes all of its plane drawings at once:

- It falls into **blocks**, which meet at single vertices and can be turned about them freely.
- A block is a tree of **pieces** and **bonds**, which alternate. A bond is a pair of vertices,
  and holds the real edge between them, if there is one. A piece is a small plane graph, a
  **cycle** or **rigid** (3-connected). Each of its edges stands for a bond and all beyond it.

The invariant: the only freedom in drawing a block is to mirror a piece, or to reorder what hangs
on a bond. So a piece's faces are facts, and a new edge fits exactly when every piece on the way
between its ends is entered and left on one face. Most edges fail that in a few steps. One that
passes spends the freedom along its way: those pieces are glued into one rigid piece.

An edge of a piece is two half-edges, `h` and `h ^ 1`, which run in opposite directions round the
faces on its two sides. It is also the link between its piece and its bond in the block's tree.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.analyses.loans.compiled import helper, kernel
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError

NONE = -1
# NumPy integers, because numba compiles a function afresh for each plain constant passed to it.
BOND, CYCLE, RIGID = np.arange(3, dtype=np.int64)
# Over a whole run fewer than 13 nodes and 13 edges are made for each vertex: merging blocks
# creates n cycle edges to spare in all, each trimmed cycle uses one up, and there are 3n joins.
_ROOM = 13


@dataclass(frozen=True, kw_only=True)
class FilteredGraph:
    edges: NDArray[np.int64]  # edges × 2, lower index first, heaviest edge first
    weights: Floats
    in_tree: Flags  # the edges of the maximum spanning tree, the paper's MST

    @property
    def degrees(self) -> Integers:
        return np.bincount(self.edges.ravel())

    def hubs(self, count: int) -> Integers:
        """The best-connected vertices; among equals, those with the heavier edges."""
        strengths = np.bincount(self.edges.ravel(), np.repeat(self.weights, 2))
        return np.lexsort((-strengths.round(9), -self.degrees))[:count]


def planar_filter(weights: ArrayLike) -> list[tuple[int, int]]:
    """The planar maximally filtered graph of some weights.

    Pairs are taken by falling weight, ties in order of index, and kept if the graph stays planar.

    Args:
        weights: A symmetric (n, n) array, whose diagonal is ignored.

    Returns:
        The 3n − 6 edges as pairs of indices i < j, the heaviest first.
    """
    return [(i, j) for i, j in filtered_graph(_weight_matrix(weights)).edges.tolist()]


def filtered_graph(weights: Floats) -> FilteredGraph:
    """As `planar_filter`, for weights that need no check, with the spanning tree marked."""
    size = len(weights)
    rows, columns = np.triu_indices(size, 1)
    order = _falling_order(weights[rows, columns])
    rows, columns = rows[order], columns[order]
    rank = np.zeros((size, size), dtype=np.int32)
    rank[rows, columns] = np.arange(len(order))

    graph = empty_graph(size)
    grow_spanning_tree(graph.vertex, rank + rank.T)
    candidates, accepted = np.column_stack([rows, columns]), np.zeros(len(order), dtype=np.bool_)
    accept_edges(graph, candidates, accepted)

    edges, parent = candidates[accepted], graph.vertex["parent"]
    low, high = edges.T
    in_tree = (parent[low] == high) | (parent[high] == low)
    return FilteredGraph(edges=edges, weights=weights[low, high], in_tree=in_tree)


def _falling_order(weights: Floats) -> Integers:
    """Ties by place. Two of NumPy's vectorised sorts take a third of the time of a stable one."""
    order = np.argsort(-weights)
    runs = np.cumsum(np.diff(weights[order], prepend=np.inf) != 0)
    bits = len(order).bit_length()
    return np.asarray(np.sort((runs << bits) | order) & ((1 << bits) - 1))


def _weight_matrix(weights: ArrayLike) -> Floats:
    matrix = np.array(weights, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"The weights must be a square array, not one of shape {matrix.shape}.")
    np.fill_diagonal(matrix, 0)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"The weight in row {row}, column {column} is not a finite number.")
    uneven = np.abs(matrix - matrix.T) > 1e-6 * np.abs(matrix).max(initial=0)
    if uneven.any():
        row, column = np.argwhere(uneven)[0]
        raise InputError(f"The weights are not symmetric: see row {row}, column {column}.")
    return matrix


class Graph(NamedTuple):
    """Arrays of records. A `seen` field equals `count.visit` if marked in the current search."""

    # `parent`, `depth`: in the spanning tree. The edge to the parent is the bond numbered like
    # the vertex; `block` names that edge's block by one such edge at the block's top.
    vertex: Any
    # Bonds and pieces. `up`: the half-edge that links to the parent node. A bond counts its
    # pieces and its real edge as `members`.
    node: Any
    # `face`: some half-edge of the same face.
    half: Any
    # The way of a new edge: from vertex `a` to `b` in each block, between bonds that hold
    # them. `joint`: the bond of a and b, once the edge is accepted.
    leg: Any
    # Within one leg, the half-edges by which each piece is entered and left, in turn.
    way: Any
    count: Any


def empty_graph(size: int) -> Graph:
    def records(length: int, fields: str) -> Any:
        return np.zeros(length, dtype=[(name, np.int64) for name in fields.split()])

    return Graph(
        vertex=records(size, "parent depth block best outgoing"),
        node=records(_ROOM * size, "kind up members seen"),
        half=records(2 * _ROOM * size, "origin next previous face piece bond seen"),
        leg=records(size, "block a b a_bond b_bond joint"),
        way=np.zeros(_ROOM * size, dtype=np.int64),
        count=records(1, "nodes halves visit"),
    )


@kernel
def grow_spanning_tree(vertex: Any, rank: NDArray[np.int32]) -> None:
    """Prim's algorithm from vertex 0, preferring low ranks. Depth 0 marks the others unreached."""
    newest = 0
    for _ in range(len(vertex) - 1):
        nearest = NONE
        for v in range(1, len(vertex)):
            if vertex[v].depth == 0:
                if newest == 0 or rank[newest, v] < vertex[v].best:
                    vertex[v].best, vertex[v].parent = rank[newest, v], newest
                if nearest == NONE or vertex[v].best < vertex[nearest].best:
                    nearest = v
        vertex[nearest].depth = vertex[vertex[nearest].parent].depth + 1
        newest = nearest


@kernel
def accept_edges(g: Graph, candidates: NDArray[np.int64], accepted: NDArray[np.bool_]) -> None:
    """Mark each candidate that fits, in turn.

    The spanning tree's edges are in place from the start. Until its turn such an edge only joins
    parts that are otherwise apart, so it cannot stand in the way of an earlier candidate.
    """
    vertex, size = g.vertex, len(g.vertex)
    for v in range(size):
        vertex[v].block = _new_node(g, BOND)
        g.node[v].members = 1
    missing = 2 * size - 5
    for index in range(len(candidates)):
        u, v = candidates[index, 0], candidates[index, 1]
        if vertex[u].parent == v or vertex[v].parent == u:
            accepted[index] = True
        elif missing > 0:
            legs, fitting = _find_legs(vertex, g.leg, u, v), 0
            while fitting < legs and _find_way(g, g.leg[fitting]) != NONE:
                fitting += 1
            if fitting == legs:
                for place in range(legs):
                    leg = g.leg[place]
                    leg.joint = _join(g, leg, _find_way(g, leg))
                _add_real_edge(g, legs, u, v)
                accepted[index], missing = True, missing - 1


# Searching: nothing below changes the graph, until the next heading.


@helper
def _find_legs(vertex: Any, leg: Any, u: int, v: int) -> int:
    """List the blocks between u and v, each leg pointing from u towards v, and count them."""
    legs = 0
    while u != v:
        u_block, v_block, this = vertex[u].block, vertex[v].block, leg[legs]
        this.block, this.a, this.a_bond, this.b, this.b_bond = u_block, u, u, v, v
        if u_block == v_block:
            u = v
        elif vertex[u_block].depth >= vertex[v_block].depth:
            u = vertex[u_block].parent
            this.b, this.b_bond = u, u_block
        else:
            v = vertex[v_block].parent
            this.block, this.a, this.a_bond = v_block, v, v_block
        legs += 1
    return legs


@helper
def _find_way(g: Graph, leg: Any) -> int:
    """Fill `way` with half-edges that share a face in each piece; return their number, or NONE.

    The first starts at `leg.a` and the last at `leg.b`. The leg's bonds are drawn in to the last
    that holds a and the first that holds b. If they meet, the way is empty.
    """
    half, way = g.half, g.way
    start, stop = 0, _tree_path(g, leg.a_bond, leg.b_bond)
    while start < stop and _touches(half, way[start + 1], leg.a):
        leg.a_bond = half[way[start + 1]].bond
        start += 2
    while start < stop and _touches(half, way[stop - 2], leg.b):
        leg.b_bond = half[way[stop - 2]].bond
        stop -= 2
    for index in range(start, stop, 2):
        a = leg.a if index == start else NONE
        b = leg.b if index == stop - 2 else NONE
        way[index - start], way[index - start + 1] = _share_face(
            g, way[index], a, way[index + 1], b
        )
        if way[index - start] == NONE:
            return NONE
    return stop - start


@helper
def _tree_path(g: Graph, source: int, target: int) -> int:
    """Put the links between two nodes of a block into `way`, and count them."""
    node, half, way = g.node, g.half, g.way
    g.count[0].visit += 1
    visit, top = g.count[0].visit, source
    while top != NONE:
        node[top].seen = visit
        top = _parent(node, half, top)
    length, top = 0, target
    while node[top].seen != visit:
        length, top = length + 1, _parent(node, half, top)
    index = 0
    while source != top:
        way[index] = node[source].up
        index, source = index + 1, _parent(node, half, source)
    length += index
    for place in range(length - 1, index - 1, -1):
        way[place] = node[target].up
        target = _parent(node, half, target)
    return length


@helper
def _parent(node: Any, half: Any, child: int) -> Any:
    up = node[child].up
    if up == NONE:
        return NONE
    return half[up].piece if node[child].kind == BOND else half[up].bond


@helper
def _touches(half: Any, h: int, vertex: int) -> Any:
    return half[h].origin == vertex or half[h ^ 1].origin == vertex


@helper
def _share_face(g: Graph, entry: int, a: int, exit: int, b: int) -> tuple[int, int]:
    """Two half-edges of one face: one of edge `entry`, and one of edge `exit`; or NONE twice.

    If a vertex `a` of the entry is given, any half-edge that starts there will do; so for `b`.
    """
    half = g.half
    g.count[0].visit += 1
    visit = g.count[0].visit
    first = h = entry if half[entry].origin == a else entry ^ 1
    while half[half[h].face].seen != visit:
        half[half[h].face].seen = visit
        h = h ^ 1 if a == NONE else half[h ^ 1].next
    last = k = exit if half[exit].origin == b else exit ^ 1
    while half[half[k].face].seen != visit:
        k = k ^ 1 if b == NONE else half[k ^ 1].next
        if k == last:
            return NONE, NONE
    while half[first].face != half[k].face:
        first = first ^ 1 if a == NONE else half[first ^ 1].next
    return first, k


# Changing the graph.


@helper
def _add_real_edge(g: Graph, legs: int, u: int, v: int) -> None:
    """Add an edge of the graph.

    Within a block it goes in the leg's joint. Across blocks it closes a cycle of the joints.
    """
    vertex, half = g.vertex, g.half
    if legs == 1:
        g.node[g.leg[0].joint].members += 1
        return
    cycle, closing = _new_node(g, CYCLE), _new_node(g, BOND)
    g.node[closing].members = 1
    g.node[closing].up = vertex[v].outgoing = _new_edge(g, cycle, closing, v, u)
    for index in range(legs):
        leg = g.leg[index]
        _make_root(g.node, half, leg.joint)
        g.node[leg.joint].up = vertex[leg.a].outgoing = _new_edge(g, cycle, leg.joint, leg.a, leg.b)
    highest = g.leg[legs - 1].block  # the legs climb
    for index in range(legs):
        leg = g.leg[index]
        _chain(half, vertex[leg.a].outgoing, vertex[leg.b].outgoing)
        for w in range(len(vertex)):
            if vertex[w].block == leg.block:
                vertex[w].block = highest
    _chain(half, vertex[v].outgoing, vertex[u].outgoing)
    _label_cycle(half, vertex[u].outgoing)


@helper
def _join(g: Graph, leg: Any, length: int) -> Any:
    """The bond between a leg's ends, made if need be, along the way that was just found."""
    half, way = g.half, g.way
    if length == 0:
        return leg.a_bond
    piece, on_face = half[way[0]].piece, way[0]
    _make_root(g.node, half, piece)
    if length == 2:
        edge = way[0] if half[way[0]].next == way[1] else way[1]
        if _touches(half, edge, leg.a) and _touches(half, edge, leg.b):
            return half[edge].bond
        if g.node[piece].kind == CYCLE:
            return _cut_arc(g, way[0], way[1])
    for index in range(0, length, 2):
        if g.node[half[way[index]].piece].kind == CYCLE:
            _trim_cycle(g, way[index], index == 0, way[index + 1], index == length - 2)
        if index:
            on_face = _glue(g, way[index - 1], way[index])
    g.node[piece].kind = RIGID
    return _split_face(g, on_face, leg.a, leg.b)


@helper
def _trim_cycle(g: Graph, entry: int, at_vertex: bool, exit: int, to_vertex: bool) -> None:
    """Shorten both sides between entry and exit to an edge at most: the rest stays free."""
    half = g.half
    _cut_arc(g, entry if at_vertex else half[entry].next, exit)
    stop = half[exit].previous if at_vertex else entry
    _cut_arc(g, exit if to_vertex else half[exit].next, stop)


@helper
def _cut_arc(g: Graph, first: int, stop: int) -> Any:
    """Move the edges from `first` up to `stop`, if several, to a new cycle beyond a new bond."""
    half = g.half
    if first == stop or half[first].next == stop:
        return NONE
    a, b = half[first].origin, half[stop].origin
    before, last = half[first].previous, half[stop].previous
    bond, cycle = _new_node(g, BOND), _new_node(g, CYCLE)
    g.node[bond].up = shortcut = _new_edge(g, half[stop].piece, bond, a, b)
    g.node[cycle].up = closing = _new_edge(g, cycle, bond, b, a)
    _chain(half, before, shortcut)
    _chain(half, shortcut, stop)
    _chain(half, last, closing)
    _chain(half, closing, first)
    _label_cycle(half, shortcut)
    _label_cycle(half, closing)
    return bond


@helper
def _glue(g: Graph, exit: int, entry: int) -> Any:
    """Draw the piece of `entry` into that of `exit`, so that their two faces become one.

    Returns a half-edge of that face. Whatever else hangs on their bond goes on the far side.
    """
    half, bond = g.half, g.node[g.half[exit].bond]
    _absorb(g, half[exit].piece, half[entry].piece, half[exit].origin == half[entry].origin)
    on_face = _open(half, exit, entry)
    bond.members -= 1
    if bond.members == 1:
        _open(half, exit ^ 1, entry ^ 1)
    else:
        _link(half, half[entry ^ 1].previous, exit)
        _link(half, exit, half[entry ^ 1].next)
        _label_face(half, exit)
    return on_face


@helper
def _absorb(g: Graph, piece: int, other: int, mirror: bool) -> None:
    for h in range(0, g.count[0].halves, 2):
        one, twin = g.half[h], g.half[h + 1]
        if one.piece == other:
            one.piece = twin.piece = piece
            if mirror:
                one.origin, twin.origin = twin.origin, one.origin
                one.next, one.previous = one.previous, one.next
                twin.next, twin.previous = twin.previous, twin.next


@helper
def _open(half: Any, h: int, k: int) -> Any:
    """Take out two opposite half-edges, which joins their faces; return one of that face."""
    on_face = half[h].previous
    _link(half, on_face, half[k].next)
    _link(half, half[k].previous, half[h].next)
    _label_face(half, on_face)
    return on_face


@helper
def _split_face(g: Graph, on_face: int, a: int, b: int) -> Any:
    """Draw an edge from a to b across a face, and return its new bond."""
    half, from_a, from_b = g.half, on_face, on_face
    while half[from_a].origin != a:
        from_a = half[from_a].next
    while half[from_b].origin != b:
        from_b = half[from_b].next
    bond = _new_node(g, BOND)
    g.node[bond].up = across = _new_edge(g, half[on_face].piece, bond, a, b)
    _link(half, half[from_a].previous, across)
    _link(half, half[from_b].previous, across ^ 1)
    _link(half, across, from_b)
    _link(half, across ^ 1, from_a)
    _label_face(half, across)
    _label_face(half, across ^ 1)
    return bond


@helper
def _make_root(node: Any, half: Any, root: int) -> None:
    link = NONE
    while root != NONE:
        parent = _parent(node, half, root)
        node[root].up, link = link, node[root].up
        root = parent


@helper
def _link(half: Any, h: int, following: int) -> None:
    half[h].next, half[following].previous = following, h


@helper
def _chain(half: Any, h: int, following: int) -> None:
    """Link two edges of a cycle, on both of its faces."""
    _link(half, h, following)
    _link(half, following ^ 1, h ^ 1)


@helper
def _label_face(half: Any, start: int) -> None:
    """Give the whole face of `start` its name and its piece."""
    half[start].face, h = start, half[start].next
    while h != start:
        half[h].face, half[h].piece = start, half[start].piece
        h = half[h].next


@helper
def _label_cycle(half: Any, start: int) -> None:
    _label_face(half, start)
    _label_face(half, start ^ 1)


@helper
def _new_node(g: Graph, kind: Any) -> Any:
    new = g.count[0].nodes
    g.count[0].nodes += 1
    g.node[new].kind, g.node[new].up = kind, NONE
    return new


@helper
def _new_edge(g: Graph, piece: int, bond: int, a: int, b: int) -> Any:
    """A half-edge from a to b, with its twin, in no face yet."""
    new = g.count[0].halves
    g.count[0].halves += 2
    one, twin = g.half[new], g.half[new + 1]
    one.origin, twin.origin = a, b
    one.piece = twin.piece = piece
    one.bond = twin.bond = bond
    g.node[bond].members += 1
    return new

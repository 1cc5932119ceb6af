import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import rustworkx as rx

from monitor.analyses.loans import planar_filter
from monitor.analyses.loans.planarity import (
    accept_edges,
    empty_graph,
    filtered_graph,
    grow_spanning_tree,
)
from monitor.errors import InputError


def uniform(random, size):
    halves = random.random((size, size))
    return halves + halves.T


def tied(random, size):
    return np.floor(2 * uniform(random, size))


def low_rank(random, size, rank=3):
    loadings = random.normal(size=(size, rank))
    return loadings @ loadings.T


def rank_one(random, size):
    return low_rank(random, size, rank=1)


def tied_rank_one(random, size):
    loadings = random.integers(-2, 4, size).astype(float)
    return np.outer(loadings, loadings)


def points_in_a_plane(random, size):
    points = random.random((size, 2))
    return -np.square(points[:, None] - points).sum(axis=2)


def one_long_cycle_first(random, size):
    weights, order = uniform(random, size), random.permutation(size)
    weights[order, np.roll(order, 1)] += 9
    weights[np.roll(order, 1), order] += 9
    return weights


KINDS = [uniform, tied, low_rank, rank_one, tied_rank_one, points_in_a_plane, one_long_cycle_first]


def by_falling_weight(weights):
    pairs = [(i, j) for i in range(len(weights)) for j in range(i + 1, len(weights))]
    return sorted(pairs, key=lambda pair: -weights[pair])


def by_testing_each_edge(weights, graph, is_planar):
    kept = []
    for pair in by_falling_weight(weights):
        graph.add_edges_from([(*pair, {})])
        if is_planar(graph):
            kept.append(pair)
        else:
            graph.remove_edge(*pair)
        if len(kept) == 3 * len(weights) - 6:
            break
    return kept


@pytest.mark.parametrize("kind", KINDS)
def test_edges_are_those_of_a_networkx_loop(kind):
    for seed in range(45):
        random = np.random.default_rng(seed)
        weights = kind(random, random.integers(4, 13))
        assert planar_filter(weights) == by_testing_each_edge(weights, nx.Graph(), nx.is_planar)


@pytest.mark.parametrize("kind", KINDS)
def test_edges_of_larger_graphs_are_those_of_a_rustworkx_loop(kind):
    for seed in range(12):
        random = np.random.default_rng(seed)
        weights, graph = kind(random, random.integers(15, 60)), rx.PyGraph()
        graph.add_nodes_from(range(len(weights)))
        assert planar_filter(weights) == by_testing_each_edge(weights, graph, rx.is_planar)


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_graph_is_maximal_planar_and_holds_a_maximum_spanning_tree(kind):
    weights = kind(np.random.default_rng(1), 150)
    graph = filtered_graph(weights)
    assert len(graph.edges) == 3 * 150 - 6
    assert nx.is_planar(nx.Graph(graph.edges.tolist()))
    tree = nx.Graph(graph.edges[graph.in_tree].tolist())
    assert len(tree) == 150
    assert nx.is_tree(tree)
    complete = nx.Graph([(*pair, {"weight": weights[pair]}) for pair in by_falling_weight(weights)])
    heaviest = nx.maximum_spanning_tree(complete).size(weight="weight")
    assert graph.weights[graph.in_tree].sum() == pytest.approx(heaviest)


@pytest.mark.parametrize("kind", KINDS)
def test_the_structure_never_outgrows_its_arrays(kind):
    for seed in range(20):
        candidates = np.array(by_falling_weight(kind(np.random.default_rng(seed), 40)))
        rank = np.zeros((40, 40), dtype=np.int32)
        rank[tuple(candidates.T)] = np.arange(len(candidates))
        graph = empty_graph(40)
        grow_spanning_tree(graph.vertex, rank + rank.T)
        accept_edges(graph, candidates, np.zeros(len(candidates), dtype=bool))
        assert graph.count["nodes"] <= len(graph.node)
        assert graph.count["halves"] <= len(graph.half)


@pytest.mark.parametrize(("size", "edges"), [(0, 0), (1, 0), (2, 1), (3, 3), (4, 6), (5, 9)])
def test_the_smallest_graphs_are_complete_up_to_four_vertices(size, edges):
    assert len(planar_filter(np.zeros((size, size)))) == edges


def test_hubs_are_the_best_connected():
    loadings = np.array([1, 9, 2, 3, 8, 4, 5.0])
    assert filtered_graph(np.outer(loadings, loadings)).hubs(2).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.ones((2, 3)), "square"),
        ([[1, np.nan], [np.nan, 1]], "row 0, column 1 is not a finite"),
        ([[1, 2], [3, 1]], "not symmetric"),
    ],
)
def test_unusable_weights_are_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        planar_filter(weights)


def test_declaring_the_analysis_loads_no_numerical_library():
    script = "import sys, monitor.analyses.loans.spec; assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

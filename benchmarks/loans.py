"""Loan-portfolio correlations on simulated books: the PMFG, the paper's size and a register's."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rustworkx

from benchmarks.harness import Case, Contest
from monitor.analyses.loans import analyse, planar_filter

GROUPS = 5
CHUNK_ROWS = 500_000


def simulated_loans(
    seed: int, period: int, lenders: int, borrowers: int, rows: int, start: int = 0
) -> pd.DataFrame:
    """Rows `start` onwards of a book in which every borrower has a loan, and lenders specialise."""
    market, random = np.random.default_rng(seed), np.random.default_rng([seed, period, start])
    size, popularity = market.lognormal(0, 1, lenders), market.lognormal(0, 1, borrowers)
    lender = random.choice(lenders, rows, p=size / size.sum())
    borrower = random.choice(borrowers, rows, p=popularity / popularity.sum())
    own_group = borrower - borrower % GROUPS + lender % GROUPS
    borrower = np.where(random.random(rows) < 0.5, own_group, borrower)
    place = start + np.arange(rows)
    return pd.DataFrame(
        {
            "period": str(period),
            "lender": "B" + pd.Series(lender).astype("str"),
            "borrower": "F" + pd.Series(np.where(place < borrowers, place, borrower)).astype("str"),
            "maturity": random.choice(["short", "long"], rows),
            "amount": random.lognormal(12, 1.5, rows).round(2),
        }
    )


def rustworkx_filter(weights: np.ndarray) -> list[tuple[int, int]]:
    """The usual PMFG: add each edge, test the graph, and take the edge out if that fails."""
    rows, columns = np.triu_indices(len(weights), 1)
    order = np.argsort(-weights[rows, columns], kind="stable")
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(len(weights)))
    for pair in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        graph.add_edge(*pair, None)
        if not rustworkx.is_planar(graph):
            graph.remove_edge(*pair)
        if graph.num_edges() == 3 * len(weights) - 6:
            break
    return list(graph.edge_list())


def filtering(lenders: int, scratch: Path) -> Contest:
    random = np.random.default_rng(0)
    factors = random.normal(size=(lenders, GROUPS)) @ random.normal(size=(GROUPS, 3000))
    weights = np.corrcoef(factors + 3 * random.normal(size=factors.shape))
    planar_filter(weights)
    return Contest(ours=lambda: planar_filter(weights), peer=lambda: rustworkx_filter(weights))


def warm_up() -> None:
    analyse(simulated_loans(0, 2000, 20, 100, 600))


def book_of_years(count: int) -> pd.DataFrame:
    return pd.concat(simulated_loans(0, 1980 + year, 150, 3000, 25_000) for year in range(count))


def years(count: int, scratch: Path) -> Contest:
    warm_up()
    return Contest(ours=partial(analyse, book_of_years(count)))


def write_register(path: Path, lenders: int, rows: int) -> None:
    for start in range(0, rows, CHUNK_ROWS):
        chunk = simulated_loans(0, 2024, lenders, rows // 5, min(CHUNK_ROWS, rows - start), start)
        chunk.drop(columns="maturity").to_csv(path, mode="a", header=start == 0, index=False)


CASES = [
    *(
        Case(
            name="loans.planar_filter",
            size=f"{lenders} lenders",
            prepare=partial(filtering, lenders),
            peer="loop on rustworkx's is_planar",
            target_ratio=100,
        )
        for lenders in (200, 500)
    ),
    *(
        Case(
            name="loans.analyse, three layers",
            size=f"{count} years, 150 banks, 3,000 firms",
            prepare=partial(years, count),
        )
        for count in (3, 33)
    ),
]

"""Groups of lenders that lend alike beyond the market, and the borrowers that tie them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from monitor.analyses.loans.book import Directory
from monitor.analyses.loans.correlation import ZERO, LoanReading, LoanSpectrum
from monitor.core.arrays import Flags, Floats, Integers

NO_COMMUNITY = 0
# Separate groups point at right angles or apart, and one group's members the same way.
LEAST_COSINE = 0.25


@dataclass(frozen=True, kw_only=True)
class TyingBorrowers:
    """Borrowers that tie a community, one a row."""

    community: Integers
    borrower: pd.Index
    share: Floats  # of the group part summed over the community
    members: Integers  # of the community that lend to it
    lenders: Integers  # in all
    amount: Floats  # lent by those members


def group_modes(spectrum: LoanSpectrum, modes: int) -> slice:
    """The modes that tell groups apart.

    The first is the market's only if it resembles equal weights. Where there is no common factor
    it belongs to a group like any other, and leaving it out would lose that group.
    """
    first = spectrum.vectors[:, 0]
    is_market = first.sum() ** 2 / len(first) >= 0.5
    return slice(int(is_market and modes > 0), modes)


def find_communities(loadings: Floats, borrowers: int) -> Integers:
    """Cluster lenders by the direction of their loadings, with average linkage.

    Args:
        loadings: Lenders × group modes.
        borrowers: How many there are, which sets the size of noise.

    Returns:
        Each lender's community, numbered from 1 by size, or `NO_COMMUNITY`.
    """
    lenders, modes = loadings.shape
    if modes == 0:
        return np.full(lenders, NO_COMMUNITY)
    directions = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), ZERO)
    distances = squareform((1 - directions @ directions.T).clip(min=0).round(9), checks=False)
    tree = hierarchy.linkage(distances, "average")
    labels = hierarchy.fcluster(tree, 1 - LEAST_COSINE, "distance")
    return _number_by_size(labels, _belongs(loadings, labels, borrowers))


def _belongs(loadings: Floats, labels: Integers, borrowers: int) -> Flags:
    """Whether a lender's ties to the rest of its cluster are twice what noise would give."""
    sums = np.zeros((labels.max() + 1, loadings.shape[1]))
    np.add.at(sums, labels, loadings)
    ties = np.einsum("ij,ij->i", loadings, sums[labels] - loadings)
    others = np.bincount(labels)[labels] - 1
    return np.asarray(ties > 2 * np.sqrt(others / borrowers))


def _number_by_size(labels: Integers, belongs: Flags) -> Integers:
    clusters, first, sizes = np.unique(labels[belongs], return_index=True, return_counts=True)
    by_size = clusters[np.lexsort((first, -sizes))][: (sizes > 1).sum()]
    numbers = np.full(labels.max() + 1, NO_COMMUNITY)
    numbers[by_size] = np.arange(1, len(by_size) + 1)
    return np.where(belongs, numbers[labels], NO_COMMUNITY)


def tying_borrowers(
    reading: LoanReading, vectors: Floats, communities: Integers, count: int
) -> TyingBorrowers:
    """For each community, the shared borrowers with the largest part in its group correlation."""
    book = reading.book
    ties = [np.empty((5, 0))]
    for community in range(1, communities.max() + 1):
        members = communities == community
        scores = reading.scores(vectors @ vectors[members].sum(axis=0))
        theirs = book.amounts[members]
        borrowers, amounts = theirs.indices, theirs.data
        shares, inside = scores**2 / (scores @ scores), np.bincount(borrowers, None, len(scores))
        shared = np.flatnonzero((scores > 0) & (inside > 1))
        top = shared[np.argsort(-shares[shared].round(12), kind="stable")[:count]]
        lent = np.bincount(borrowers, amounts)[top]
        ties.append(np.array([np.full(len(top), community), top, shares[top], inside[top], lent]))
    number, borrower, share, inside, lent = np.hstack(ties)
    return TyingBorrowers(
        community=number.astype(np.int64),
        borrower=book.borrowers[borrower.astype(np.int64)],
        share=share,
        members=inside.astype(np.int64),
        lenders=book.popularity[borrower.astype(np.int64)],
        amount=lent,
    )


def shared_traits(
    lenders: pd.Index, communities: Integers, ties: TyingBorrowers, directory: Directory
) -> list[str]:
    """What most of each community's members have in common, by what `entities.csv` says.

    Returns:
        Text such as "9 of 11 are in Japan" at each community's number, or empty text.
    """
    traits = [""] * (int(communities.max()) + 1)
    if not (entities := directory.entities):
        return traits
    for number in range(1, len(traits)):
        members = lenders[communities == number].tolist()
        tying = ties.borrower[ties.community == number].tolist()
        kinds = {
            "are in": [entities.country(lender) for lender in members],
            "belong to": [entities.name(parent) for parent in entities.group(members)],
            "main borrowers are in": [entities.country(borrower) for borrower in tying],
        }
        traits[number] = "; ".join(filter(None, (_of_most(*kind) for kind in kinds.items())))
    return traits


def _of_most(verb: str, values: list[str]) -> str:
    for value, count in Counter(filter(None, values)).most_common(1):
        if count > max(len(values) / 2, 1):
            return f"{count} of {len(values)} {verb} {value}"
    return ""

"""Boruta (Kursa and Rudnicki, 2010), with the two-step test and defaults of BorutaPy.

It grows trees as scikit-learn's `RandomForestRegressor` does, but keeps none, and no node sorts:
a node's rows are marked in a bit set by their rank in a column, and read back in order.
"""

import numba
import numpy as np
import pandas as pd
from scipy.special import bdtr

from monitor.analyses.contract import Executor, InProcess, Tables
from monitor.analyses.sentiment.settings import SelectionSettings
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError

FEWEST_SHADOWS = 5


NO_GAIN = 1e-12
# A power of two times this de Bruijn sequence has its exponent encoded in the top six bits.
_SEQUENCE = 0x03F79D71B4CB0A89
_EXPONENTS = np.argsort([((_SEQUENCE << power) % 2**64) >> 58 for power in range(64)])


def select_drivers(
    features: pd.DataFrame,
    target: pd.Series,
    settings: SelectionSettings | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Run Boruta several times (Kursa and Rudnicki, 2010).

    Args:
        features: A column a candidate, with no missing values.
        target: One value a row. Rows pair by position.
        settings: The number of runs, and the size of their forests.
        seed: Of every random draw.
        executor: Where to run the repeats; by default here.

    Returns:
        For each feature, in how many runs it was `important`, and in how many `weak`.
    """
    settings = settings or SelectionSettings()
    columns, outcomes = features.to_numpy(float), np.asarray(target, float)
    if len(columns) != len(outcomes) or not np.isfinite([*columns.T, outcomes]).all():
        raise InputError("Selection needs one outcome for each row, and no missing values.")
    # The number of repeats is no part of one run, so more repeats reuse the earlier ones.
    single_run = settings.model_copy(update={"repeats": 1, "keep_share": 1.0})
    tasks = [(columns, outcomes, single_run, seed, repeat) for repeat in range(settings.repeats)]
    verdicts = sum(
        answer["verdicts"] for answer in (executor or InProcess()).map(boruta_run, tasks)
    )
    return pd.DataFrame(verdicts, features.columns, ["important", "weak"])


def boruta_run(columns: Floats, target: Floats, settings: SelectionSettings, *seeds: int) -> Tables:
    """One run: whether each column is important, and whether weak: (n_columns, 2)."""
    random, width = np.random.default_rng(seeds), columns.shape[1]
    hits, confirmed, rejected = np.zeros(width, int), np.zeros(width, bool), np.zeros(width, bool)
    history = np.zeros((settings.rounds, width))
    bars: list[float] = []
    while len(bars) < settings.rounds and not (confirmed | rejected).all():
        alive = ~rejected
        real, bar = _contest(columns[:, alive], target, settings, random)
        history[len(bars), alive] = real
        bars.append(bar)
        hits[alive] += real > bar
        rounds, level = len(bars), settings.significance
        undecided = ~confirmed[alive]
        confirmed[alive] |= _significant(rounds - hits[alive], rounds, level)
        rejected[alive] = undecided & _significant(hits[alive], rounds, level)
    promising = np.median(history[: len(bars)], axis=0) > np.median(bars)
    weak = promising & ~confirmed & ~rejected
    return {"verdicts": np.column_stack([confirmed, weak]).astype(int)}


def _contest(
    columns: Floats, target: Floats, settings: SelectionSettings, random: np.random.Generator
) -> tuple[Floats, float]:
    """The columns' importances, and the best of their shuffled shadows'."""
    shadows = columns
    while shadows.shape[1] < FEWEST_SHADOWS:
        shadows = np.hstack([shadows, shadows])
    both = np.hstack([columns, random.permuted(shadows, axis=0)])
    shares = importances(
        both, target, settings.trees, settings.depth, settings.feature_share, random
    )
    return shares[: columns.shape[1]], float(shares[columns.shape[1] :].max())


def _significant(counts: Integers, rounds: int, level: float) -> Flags:
    """Too few for a fair coin: by Benjamini-Hochberg over columns and Bonferroni over rounds."""
    from scipy.stats import false_discovery_control  # slow to import, and a refresh needs none

    chances = bdtr(counts, rounds, 0.5)
    return np.asarray((false_discovery_control(chances) <= level) & (chances <= level / rounds))


def importances(
    columns: Floats,
    target: Floats,
    trees: int,
    depth: int,
    feature_share: float,
    random: np.random.Generator,
) -> Floats:
    """The mean decrease in impurity of each of `columns` (n_rows, n_columns); they sum to 1."""
    rows, width = columns.shape
    order = np.argsort(columns.T, axis=1, kind="stable")
    values = np.take_along_axis(columns.T, order, axis=1).astype(float, order="C")
    sorting = np.array([order, np.argsort(order, axis=1)])
    draws = random.integers(rows, size=(trees, rows)) + rows * np.arange(trees)[:, None]
    samples = np.bincount(draws.ravel(), minlength=trees * rows).reshape(trees, rows).astype(float)
    tried, gains = max(1, int(feature_share * width)), np.zeros((trees, width))
    centred, seed = (target - target.mean()) / (target.std() or 1), int(random.integers(2**32))
    _grow(values, sorting, centred, samples, depth, tried, seed, gains)
    shares = (gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    return np.asarray(shares / max(shares.sum(), 1e-300))


@numba.njit(cache=True)
def _grow(
    values: Floats,
    sorting: Integers,
    target: Floats,
    samples: Floats,
    depth: int,
    tried: int,
    seed: int,
    gains: Floats,
) -> None:
    """Add each split's gain to `gains` (n_trees, n_columns). `samples` counts a tree's rows.

    `values` is each column in order; `sorting` holds its row at each rank, and each row's rank.
    """
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator, not NumPy's)
    width, count = values.shape
    members, pool = np.arange(count), np.arange(width)
    marks, residuals = np.zeros(count // 64 + 1, np.int64), np.zeros(count)
    for tree in range(len(samples)):
        weights = samples[tree]
        pending = [(0, _partition(members, 0, count, weights, 0.0), 0)]
        while pending:
            first, last, level = pending.pop()
            rows = members[first:last]
            size = _centre(rows, weights, target, residuals)
            gain, column, rank = _best_split(
                values, sorting, rows, weights, residuals, size, tried, pool, marks
            )
            if gain > NO_GAIN:
                gains[tree, column] += gain
                middle = _partition(members, first, last, sorting[1, column], rank)
                for start, stop in ((first, middle), (middle, last)):
                    if level + 1 < depth and stop - start > 1:
                        pending.append((start, stop, level + 1))


@numba.njit(cache=True)
def _centre(rows: Integers, weights: Floats, target: Floats, residuals: Floats) -> float:
    """Fill in the rows' weighted residuals from their mean; returns their total weight."""
    size = total = 0.0
    for row in rows:
        size += weights[row]
        total += weights[row] * target[row]
    for row in rows:
        residuals[row] = weights[row] * (target[row] - total / size)
    return size


@numba.njit(cache=True, error_model="numpy")
def _best_split(
    values: Floats,
    sorting: Integers,
    rows: Integers,
    weights: Floats,
    residuals: Floats,
    size: float,
    tried: int,
    pool: Integers,
    marks: Integers,
) -> tuple[float, int, int]:
    """The largest fall in squared error among random columns, its column, and the last rank left.

    More than `tried` columns are drawn only while all those drawn are constant.
    """
    best, chosen, cut, place, index = -1.0, 0, 0, 0, np.uint64  # unsigned: no check for negatives
    while place < len(pool) and (place < tried or best < 0):
        pick = place + int(np.random.random() * (len(pool) - place))  # noqa: NPY002
        column = pool[pick]
        pool[pick], pool[place], place = pool[place], column, place + 1
        for row in rows:
            rank = sorting[1, index(column), index(row)]
            marks[index(rank >> 6)] |= 1 << (rank & 63)
        left_size, left_sum, previous, previous_rank = 0.0, 0.0, np.inf, 0
        for word in range(len(marks)):
            bits, marks[word] = marks[word], 0
            while bits:
                rank = 64 * word + _EXPONENTS[(((bits & -bits) * _SEQUENCE) >> 58) & 63]
                bits &= bits - 1
                value, row = values[index(column), index(rank)], sorting[0, column, index(rank)]
                gain = left_sum * left_sum * size / (left_size * (size - left_size))
                if (value > previous) & (gain > best):
                    best, chosen, cut = gain, column, previous_rank
                left_size += weights[index(row)]
                left_sum += residuals[index(row)]
                previous, previous_rank = value, rank
    return best, chosen, cut


@numba.njit(cache=True)
def _partition(members: Integers, first: int, last: int, keys: Floats, threshold: float) -> int:
    """Bring the members above `threshold` to the front of the range; returns where they end."""
    for place in range(first, last):
        if keys[members[place]] > threshold:
            members[first], members[place] = members[place], members[first]
            first += 1
    return first

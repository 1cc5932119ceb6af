"""The paper's models on the whole sample: estimates, simulations, validation and potential."""

from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import VALUE_COLUMNS, Tables
from monitor.analyses.sentiment import estimate, potential, simulation
from monitor.analyses.sentiment.candidates import Candidates
from monitor.analyses.sentiment.optimise import FitError
from monitor.analyses.sentiment.steps import BASIC_MODELS, Form, Steps, steps_of
from monitor.analyses.sentiment.study import Findings, Study
from monitor.analyses.values import Row

Undated = tuple[str, str, float, str]

_DRAWN = slice(None, None, 20)


def findings(study: Study, found: Candidates, selected: list[str]) -> Findings:
    designs = _designs(study, found, selected)
    surveys = study.index.rename_axis("quarter").rename("dics")
    tasks = [
        (name, _plain(surveys, columns), study.region.banks, study.settings.training_share)
        for name, columns in designs.items()
    ]
    rows: list[Row] = []
    tables: dict[str, Any] = {}
    for name, answer in zip(designs, study.executor.map(examine, tasks), strict=True):
        rows += answer["rows"].itertuples(index=False, name=None)
        tables |= {f"{name}/{kind}": table for kind, table in answer.items() if kind != "rows"}
    rows = [_titled(row, found.titles) for row in rows]
    return Findings(rows=rows, tables=tables, notes=_failures(rows))


def examine(name: str, data: pd.DataFrame, banks: int, training_share: float) -> Tables:
    """Everything about one model. `data` has a quarter's ordinal, the index, then drivers."""
    data = data.set_axis(pd.PeriodIndex.from_ordinals(data["@quarter"], freq="Q"))
    form = BASIC_MODELS.get(name, Form())
    steps = steps_of(data["@dics"], form, banks, data.iloc[:, 2:])
    period = steps.arrivals[-1] if len(steps) else str(data.index[-1])
    rows, fit = _estimated(name, steps, "quasi")
    tables: dict[str, pd.DataFrame] = {}
    if fit:
        rows += _estimated(f"{name}-exact", steps, "exact")[0]
        tables["stability"] = simulation.stability(steps)
        rows += _simulated(name, steps, fit, training_share, tables)
        rows += [] if form.lagged else _landscape(name, steps, fit, tables)
    dated = [(indicator, subject, period, *rest) for indicator, subject, *rest in rows]
    return {"rows": pd.DataFrame(dated, columns=list(VALUE_COLUMNS)), **tables}


def _designs(study: Study, found: Candidates, selected: list[str]) -> dict[str, pd.DataFrame]:
    """Each model's driver columns."""
    chosen = {"all-drivers": list(found.titles), "selected-drivers": selected}
    for model, columns in list(chosen.items()):
        for group, members in study.region.without.items():
            kept = [column for column in columns if found.drivers[column] not in members]
            chosen[f"{model}-without-{group}"] = kept if kept != columns else []
    driven = {name: found.columns[columns] for name, columns in chosen.items() if columns}
    return dict.fromkeys(BASIC_MODELS, found.columns[[]]) | driven


def _plain(surveys: pd.Series, columns: pd.DataFrame) -> pd.DataFrame:
    """No driver's name can start with @."""
    own = {"@quarter": [quarter.ordinal for quarter in surveys.index], "@dics": surveys}
    return pd.DataFrame(own).join(columns).reset_index(drop=True)


def _estimated(
    name: str, steps: Steps, likelihood: estimate.Likelihood
) -> tuple[list[Undated], estimate.Fit | None]:
    try:
        fit = estimate.fit(steps, likelihood)
    except FitError as error:
        return [("no_estimate", name, np.nan, str(error))], None
    overall = {"log_likelihood": fit.log_likelihood, "aic": fit.aic, "bic": fit.bic}
    rows = [
        (key, name, value, "") for key, value in (overall | {"fitted_steps": fit.steps}).items()
    ]
    for term, value, standard_error in fit.terms():
        rows.append(("coefficient", f"{name}/{term}", value, ""))
        rows.append(("standard_error", f"{name}/{term}", standard_error, ""))
    return rows, fit


def _simulated(
    name: str, steps: Steps, fit: estimate.Fit, share: float, tables: dict[str, pd.DataFrame]
) -> list[Undated]:
    trials = simulation.validate(steps, share)
    rows = [
        ("validation_error", f"{name}/{direction}/{run}", error, "")
        for direction, trial in trials.items()
        for run, error in simulation.errors(trial).items()
    ]
    try:
        trials["whole"] = simulation.simulate(steps, fit.parameters)
    except FitError as error:
        rows.append(("no_estimate", f"{name}-simulation", np.nan, str(error)))
    if trials:
        frames = [trial.assign(sample=sample) for sample, trial in trials.items()]
        tables["simulation"] = pd.concat(frames, ignore_index=True)
    return rows


def _landscape(
    name: str, steps: Steps, fit: estimate.Fit, tables: dict[str, pd.DataFrame]
) -> list[Undated]:
    """Seen from the last survey fitted, under the drivers that led to it."""
    weights = fit.parameters[1:]
    outside, peers = steps.outside_pressure(weights)[-1], weights[steps.peer_columns]
    found = potential.landscape(steps.form, fit.estimates["nu"], peers, outside, steps.end[-1])
    drawn = {"opinion": potential.OPINIONS[_DRAWN], "potential": found.potential[_DRAWN]}
    tables["potential"] = pd.DataFrame(drawn)
    rows = [("tipping", f"{name}/{key}", value, "") for key, value in found.tipping.items()]
    return rows + [
        ("equilibrium", f"{name}/{number}", place, "stable" if number % 2 else "unstable")
        for number, place in enumerate(found.equilibria, 1)
    ]


def _failures(rows: list[Row]) -> list[str]:
    """One note for each cause."""
    by_cause: dict[str, list[str]] = {}
    for indicator, name, _, _, cause in rows:
        if indicator == "no_estimate":
            by_cause.setdefault(cause, []).append(name)
    return [f"No result for {', '.join(names)}: {cause}." for cause, names in by_cause.items()]


def _titled(row: Row, titles: dict[str, str]) -> Row:
    if row[0] != "coefficient":
        return row
    return (*row[:4], titles.get(row[1].partition("/")[2], ""))

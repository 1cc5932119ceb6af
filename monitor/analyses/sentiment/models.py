"""The paper's models on the whole sample: drivers, their selection, estimates and validation."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.sentiment import (
    boruta,
    drivers,
    estimation,
    information,
    opinion,
    survey,
)
from monitor.analyses.sentiment.forecast import grid_quantiles
from monitor.analyses.sentiment.information import RegionData, RegionResults
from monitor.analyses.sentiment.opinion import (
    BASIC_MODELS,
    FitError,
    PeerTerms,
    Steps,
    by_sign,
    steps_of,
)
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats
from monitor.errors import TooLittleDataError

# Steps that lack any driver are lost to the fit, so a driver must cover this share of them.
LEAST_COVER = 0.5
# Quarters read before the first survey, so that changes and moving averages are warm.
RUN_UP = 12

FEWEST_STEPS = 24
PEER_TITLE = "The index itself"
STEPS_A_YEAR = 4
BAND = np.array([0.05, 0.95])

_DRAWN = slice(None, None, 20)  # of the points of a potential


@dataclass(frozen=True, kw_only=True)
class Candidates:
    columns: pd.DataFrame  # by quarter
    titles: dict[str, str]  # by column
    drivers: dict[str, str]  # the driver from which each column comes
    notes: list[str]


def candidates(data: RegionData) -> Candidates:
    """A column for each term of the driver models, read at each quarter's end."""
    region, stepped = (
        data.region,
        data.quarters[information.complete_pairs(data.index.to_numpy())],
    )
    series_by_driver = (
        drivers.driver_series(data.pool, region.drivers, region) if len(stepped) else {}
    )
    days = survey.last_days(pd.period_range(data.quarters[0] - RUN_UP, data.quarters[-1]))
    readings = drivers.read_all(series_by_driver, days).loc[stepped]
    columns, titles, sources, notes = {}, {}, {}, []
    for name, source in series_by_driver.items():
        if cause := _unusable(readings[name], source):
            notes.append(f"{source.driver.series} {cause}, so the driver models drop it.")
            continue
        for suffix, values in _parts(readings[name], region.drivers[name].split).items():
            column = "-".join(filter(None, [name, suffix]))
            columns[column], sources[column] = values, name
            titles[column] = ", ".join(filter(None, [drivers.title(source.driver), suffix]))
    frame = pd.DataFrame(columns, stepped)
    return Candidates(columns=frame, titles=titles, drivers=sources, notes=notes)


def _unusable(readings: pd.Series, source: drivers.DriverSeries) -> str:
    if np.isnan(readings.iloc[-1]) and source.expiries[-1] <= readings.index[-1].end_time:
        return f"stopped on {source.ends[-1]}"
    if readings.notna().mean() < LEAST_COVER:
        return f"covers only {readings.count()} of {len(readings)} steps"
    return ""


def _parts(readings: pd.Series, split: bool) -> dict[str, Floats]:
    values = readings.to_numpy()
    return (
        dict(zip(("positive", "negative"), by_sign(values).T, strict=True))
        if split
        else {"": values}
    )


def selection_table(data: RegionData, offered: Candidates) -> Tables:
    """The table "selection": Boruta's counts for the index and each driver column."""
    if offered.columns.columns.empty:
        raise TooLittleDataError("There are no drivers to select from.")
    steps = steps_of(data.index, PeerTerms(), data.region.banks, offered.columns)
    if len(steps) < FEWEST_STEPS:
        raise TooLittleDataError(
            f"Selection needs {FEWEST_STEPS} steps with every driver, and there are {len(steps)}."
        )
    features, settings = pd.DataFrame(steps.terms[:, 1:], columns=steps.names[1:]), data.settings
    counts = boruta.select_drivers(
        features, pd.Series(steps.end), settings.selection, settings.seed, data.executor
    )
    table = counts.reset_index(names="driver").assign(
        title=[offered.titles.get(name, PEER_TITLE) for name in counts.index],
        repeats=settings.selection.repeats,
        period=steps.arrivals[-1],
    )
    return {"selection": table}


def selected_drivers(calibration: Tables, offered: Candidates, keep_share: float) -> list[str]:
    """The stored choice, among the columns that there are now."""
    if "selection" not in calibration:
        return []
    table = calibration["selection"]
    kept = table.loc[table["important"] + table["weak"] >= keep_share * table["repeats"], "driver"]
    return [column for column in offered.titles if column in set(kept)]


def add_selection(results: RegionResults, calibration: Tables, offered: Candidates) -> None:
    """Add the stored counts of Boruta, or a note if they are missing or out of date."""
    if "selection" not in calibration:
        if offered.titles and len(offered.columns.dropna()) >= FEWEST_STEPS:
            results.notes.append("Drivers have not been selected yet: run `monitor calibrate`.")
        return
    table = results.tables["selection"] = calibration["selection"]
    for verdict in ("important", "weak"):
        subjects = table["driver"] + f"/{verdict}"
        results.rows.add_many(
            "selection", subjects, table["period"], table[verdict], table["title"]
        )
    if unseen := ", ".join(sorted(set(offered.titles) - set(table["driver"]))):
        results.notes.append(
            f"The stored selection has not seen {unseen}: run `monitor calibrate`."
        )


def add_models(
    results: RegionResults, data: RegionData, offered: Candidates, selected: list[str]
) -> None:
    """Add each of the paper's models, with a note for each cause of a missing estimate."""
    designs = _designs(data, offered, selected)
    surveys = data.index.rename_axis("quarter").rename("dics")
    shared = (data.region.banks, data.settings.training_share)
    tasks = [
        (
            name,
            _task_frame(surveys, columns),
            [offered.titles[column] for column in columns.columns],
            *shared,
        )
        for name, columns in designs.items()
    ]
    failed: dict[str, list[str]] = {}
    for name, answer in zip(designs, data.executor.map(model_tables, tasks), strict=True):
        values = answer["values"]
        results.rows.include(values)
        results.tables.update(
            {f"{name}/{k}": table for k, table in answer.items() if k != "values"}
        )
        missing = values[values["indicator"] == "sentiment.no_estimate"]
        for subject, cause in zip(missing["subject"], missing["label"], strict=True):
            failed.setdefault(cause, []).append(subject)
    for cause, names in failed.items():
        results.notes.append(f"No result for {', '.join(names)}: {cause}.")


def model_tables(
    name: str, data: pd.DataFrame, titles: list[str], banks: int, training_share: float
) -> Tables:
    """The task for one model: its `values`, and the tables of its charts.

    Args:
        name: One of `BASIC_MODELS`, or any other for Model 1 with drivers.
        data: A row a quarter: its ordinal, the index, then the drivers.
        titles: Of the drivers, in order.
        banks: How many answer the survey.
        training_share: The share of steps that validation fits.
    """
    data = data.set_axis(pd.PeriodIndex.from_ordinals(data["@quarter"], freq="Q"))
    form = BASIC_MODELS.get(name, PeerTerms())
    steps = steps_of(data["@dics"], form, banks, data.iloc[:, 2:])
    period = steps.arrivals[-1] if len(steps) else str(data.index[-1])
    rows, labels = IndicatorRows("sentiment"), dict(zip(data.columns[2:], titles, strict=True))
    tables: dict[str, pd.DataFrame] = {}
    if fit := _add_fit(rows, period, name, steps, "quasi", labels):
        _add_fit(rows, period, f"{name}-exact", steps, "exact", labels)
        tables["stability"] = stability(steps)
        tables |= _add_simulations(rows, period, name, steps, fit, training_share)
        if not form.lagged:
            tables |= _add_potential(rows, period, name, steps, fit)
    return {"values": rows.frame(), **tables}


def _designs(data: RegionData, offered: Candidates, selected: list[str]) -> dict[str, pd.DataFrame]:
    """Each model's driver columns."""
    chosen = {"all-drivers": list(offered.titles), "selected-drivers": selected}
    for model, columns in list(chosen.items()):
        for group, members in data.region.without.items():
            kept = [column for column in columns if offered.drivers[column] not in members]
            chosen[f"{model}-without-{group}"] = kept if kept != columns else []
    driven = {name: offered.columns[columns] for name, columns in chosen.items() if columns}
    return dict.fromkeys(BASIC_MODELS, offered.columns[[]]) | driven


def _task_frame(surveys: pd.Series, columns: pd.DataFrame) -> pd.DataFrame:
    """The surveys and drivers as one frame for a task. No driver's name can start with @."""
    survey_columns = {"@quarter": [quarter.ordinal for quarter in surveys.index], "@dics": surveys}
    return pd.DataFrame(survey_columns).join(columns).reset_index(drop=True)


def _add_fit(
    rows: IndicatorRows,
    period: str,
    name: str,
    steps: Steps,
    likelihood: estimation.Likelihood,
    labels: dict[str, str],
) -> estimation.OpinionFit | None:
    try:
        fit = estimation.fit(steps, likelihood)
    except FitError as error:
        rows.add("no_estimate", name, period, label=str(error))
        return None
    overall = {"log_likelihood": fit.log_likelihood, "aic": fit.aic, "bic": fit.bic}
    for indicator, value in (overall | {"fitted_steps": fit.steps}).items():
        rows.add(indicator, name, period, value)
    for term, value, standard_error in fit.terms():
        rows.add("coefficient", f"{name}/{term}", period, value, labels.get(term, ""))
        rows.add("standard_error", f"{name}/{term}", period, standard_error)
    return fit


def _add_simulations(
    rows: IndicatorRows,
    period: str,
    name: str,
    steps: Steps,
    fit: estimation.OpinionFit,
    share: float,
) -> dict[str, pd.DataFrame]:
    trials = validate(steps, share)
    for direction, trial in trials.items():
        for run, error in simulation_errors(trial).items():
            rows.add("validation_error", f"{name}/{direction}/{run}", period, error)
    try:
        trials["whole"] = simulate(steps, fit.parameters)
    except FitError as failure:
        rows.add("no_estimate", f"{name}-simulation", period, label=str(failure))
    frames = [trial.assign(sample=sample) for sample, trial in trials.items()]
    return {"simulation": pd.concat(frames, ignore_index=True)} if frames else {}


def _add_potential(
    rows: IndicatorRows, period: str, name: str, steps: Steps, fit: estimation.OpinionFit
) -> dict[str, pd.DataFrame]:
    """Add a model's equilibria, and how near the index is to tipping.

    Each survey is seen under the drivers that led to it. The last gives the indicators.
    """
    weights, nu = fit.parameters[1:], fit.estimates["nu"]
    can_tip = opinion.herding_can_tip(fit.estimates, fit.standard_errors)
    landscape = lru_cache(1)(
        partial(opinion.Potential.of, steps.form, nu, weights[steps.peer_columns])
    )
    lines = []
    for outside, survey_value in zip(
        steps.outside_pressure(weights).round(12), steps.end, strict=True
    ):
        potential = landscape(outside)
        lines.append({"survey": survey_value} | potential.seen_from(survey_value, can_tip))
    for key in ("recovery_rate", "distance", "barrier", "pressure"):
        rows.add("tipping", f"{name}/{key}", period, lines[-1].get(key, np.nan))
    for number, place in enumerate(potential.equilibria if can_tip else [lines[-1]["rest"]], 1):
        rows.add(
            "equilibrium", f"{name}/{number}", period, place, "stable" if number % 2 else "unstable"
        )
    drawn = {"opinion": opinion.OPINIONS[_DRAWN], "potential": potential.potential[_DRAWN]}
    return {
        "potential": pd.DataFrame(drawn),
        "tipping": pd.DataFrame(lines).assign(period=steps.arrivals),
    }


def simulate(steps: Steps, parameters: Floats) -> pd.DataFrame:
    """Each step's mean and 90% band, from the last survey and from the model's own last step.

    `parameters` is (log ν, weights of U). The drivers are the true ones in both.
    """
    nu, weights = float(np.exp(parameters[0])), parameters[1:]
    start = opinion.on_grid(steps.start, steps.banks)
    runs = {
        "one-step": opinion.propagate(start, opinion.pressures(steps, weights), nu),
        "free-running": _run_free(steps, nu, weights),
    }
    base = pd.DataFrame({"period": steps.arrivals, "previous": steps.start, "outcome": steps.end})
    return pd.concat([_summarise_run(base, run, masses) for run, masses in runs.items()])


def validate(steps: Steps, training_share: float) -> dict[str, pd.DataFrame]:
    """Simulations of the last steps from a fit to the first ones (forward), and the reverse."""
    kept = round(len(steps) * training_share)
    splits = {
        "forward": (steps[:kept], steps[kept:]),
        "backward": (steps[-kept:], steps[:-kept]),
    }
    trials = {}
    for direction, (seen, unseen) in splits.items():
        with suppress(FitError):
            trials[direction] = simulate(unseen, estimation.maximise(seen))
    return trials


def simulation_errors(simulated: pd.DataFrame) -> dict[str, float]:
    """The root mean square error of each kind of run, and of no change."""
    misses = {str(run): rows["outcome"] - rows["mean"] for run, rows in simulated.groupby("run")}
    misses["no-change"] = simulated["outcome"] - simulated["previous"]
    return {run: float(np.sqrt((miss**2).mean())) for run, miss in misses.items()}


def stability(steps: Steps) -> pd.DataFrame:
    """The estimates as the sample grows by a year at a time, where there are any."""
    lines: list[tuple[str, str, float, float]] = []
    arrivals = steps.arrivals
    for count in [*range(estimation.FEWEST_STEPS, len(steps), STEPS_A_YEAR), len(steps)]:
        with suppress(FitError):
            lines += [
                (arrivals[count - 1], *term) for term in estimation.fit(steps[:count]).terms()
            ]
    return pd.DataFrame(lines, columns=["period", "term", "estimate", "standard_error"])


def _run_free(steps: Steps, nu: float, weights: Floats) -> Floats:
    """(n_steps, n_states). After a gap the run starts again from the survey."""
    pressures, states = opinion.pressures(steps, weights), opinion.grid(steps.banks)
    masses, lags = opinion.on_grid(steps.start, steps.banks), steps.lag_columns
    current = earlier = masses[0]
    for step in range(len(steps)):
        pressure = pressures[step]
        if step == 0 or steps.quarters[step] != steps.quarters[step - 1] + 1:
            current = masses[step]
        elif steps.form.lagged:
            # The survey before is the model's own too, taken at its expected parts.
            expected = earlier @ by_sign(states)
            pressure = pressure + (expected - steps.terms[step, lags]) @ weights[lags]
        earlier = current.copy()
        current = masses[step] = opinion.propagate(earlier[None], pressure[None], nu)[0]
    return masses


def _summarise_run(base: pd.DataFrame, run: str, masses: Floats) -> pd.DataFrame:
    lowest, highest = np.array([grid_quantiles(row, BAND) for row in masses]).T
    means = masses @ opinion.grid(masses.shape[1] - 1)
    return base.assign(run=run, mean=np.clip(means, -1, 1), q05=lowest, q95=highest)

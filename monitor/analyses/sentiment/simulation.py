"""A fitted model run over history by the master equation, and tried on steps it has not seen."""

from contextlib import suppress

import numpy as np
import pandas as pd

from monitor.analyses.sentiment import estimation, master
from monitor.analyses.sentiment.forecast import grid_quantiles
from monitor.analyses.sentiment.opinion import FitError, Steps, by_sign
from monitor.core.arrays import Floats

STEPS_A_YEAR = 4
BAND = np.array([0.05, 0.95])


def simulate(steps: Steps, parameters: Floats) -> pd.DataFrame:
    """Each step's mean and 90% band, from the last survey and from the model's own last step.

    `parameters` is (log ν, weights of U). The drivers are the true ones in both.
    """
    nu, weights = float(np.exp(parameters[0])), parameters[1:]
    start = master.on_grid(steps.start, steps.banks)
    runs = {
        "one-step": master.propagate(start, master.pressures(steps, weights), nu),
        "free-running": _run_free(steps, nu, weights),
    }
    base = pd.DataFrame({"period": steps.arrivals, "previous": steps.start, "outcome": steps.end})
    return pd.concat([_summarised(base, run, masses) for run, masses in runs.items()])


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


def errors(simulated: pd.DataFrame) -> dict[str, float]:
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
    pressures, states = master.pressures(steps, weights), master.grid(steps.banks)
    masses, lags = master.on_grid(steps.start, steps.banks), steps.lag_columns
    current = earlier = masses[0]
    for step in range(len(steps)):
        pressure = pressures[step]
        if step == 0 or steps.quarters[step] != steps.quarters[step - 1] + 1:
            current = masses[step]
        elif steps.form.lagged:
            # The survey before is the model's own too, taken at its expected parts.
            own = earlier @ by_sign(states)
            pressure = pressure + (own - steps.terms[step, lags]) @ weights[lags]
        earlier = current.copy()
        current = masses[step] = master.propagate(earlier[None], pressure[None], nu)[0]
    return masses


def _summarised(base: pd.DataFrame, run: str, masses: Floats) -> pd.DataFrame:
    lowest, highest = np.array([grid_quantiles(row, BAND) for row in masses]).T
    means = masses @ master.grid(masses.shape[1] - 1)
    return base.assign(run=run, mean=np.clip(means, -1, 1), q05=lowest, q95=highest)

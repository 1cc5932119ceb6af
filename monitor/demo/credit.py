"""A simulated credit cycle: households borrow and house prices climb in each boom."""

from pathlib import Path

import numpy as np
import pandas as pd

from monitor.core import periods
from monitor.demo.timeline import DATASET, Timeline

EARLIER_QUARTERS = 40  # the trend needs them before the other data begins
SERIES = ("credit", "gdp", "household_credit", "business_credit", "house_prices", "buffer_rate")
SETTINGS = f"""[credit]
countries = ["{DATASET}"]
release_days = 45

[credit.series.{DATASET}]
gdp_is = "quarterly"
"""


def write(inbox: Path, timeline: Timeline) -> str:
    """Write the country's series, and return the settings that name them."""
    random = np.random.default_rng([timeline.seed, 6])
    quarters = [periods.shift(timeline.quarters[0], at) for at in range(-EARLIER_QUARTERS, 0)]
    quarters += timeline.quarters
    boom, bust = (np.pad(story, (EARLIER_QUARTERS, 0)) for story in (timeline.boom, timeline.bust))
    age = np.arange(len(quarters))
    gdp = 250 * 1.01**age * (1 - 0.06 * bust)
    households = 45 + 0.05 * age + 14 * boom + random.normal(0, 0.15, len(age))
    firms = 60 + 0.05 * age + 6 * boom + random.normal(0, 0.25, len(age))
    credit = (households + firms) / 100 * pd.Series(gdp).rolling(4).sum()
    prices = 100 * 1.002**age * (1 + 0.3 * boom - 0.1 * bust)
    rates = np.floor(3 * np.roll(boom, 3)) / 2 * (bust == 0) * (age > EARLIER_QUARTERS)
    names = {field: f"SIMULATED_CYCLE_{field.upper()}" for field in SERIES}
    columns = dict(
        zip(names.values(), (credit, gdp, households, firms, prices, rates), strict=True)
    )
    (inbox / "series").mkdir(exist_ok=True)
    table = pd.DataFrame({"period": quarters, **columns}).dropna().round(2)
    table.to_csv(inbox / "series" / "simulated-credit.csv", index=False)
    return SETTINGS + "".join(f'{field} = "{name}"\n' for field, name in names.items())

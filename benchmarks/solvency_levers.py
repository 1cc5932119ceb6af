"""How long a lever of the Solvency view takes to answer, on 10,000 simulated banks.

`python -m benchmarks.solvency_levers` times each press of a key in Chromium until the figures have
changed, and gives the processor time of the server's part.
"""

import statistics
import tempfile
import time
from pathlib import Path

from monitor.analyses.solvency.losses import Totals, apply
from monitor.charts import solvency as charts
from monitor.charts.figure import specification
from tests.page.browsing import reading, run_monitor
from tests.solvency.helpers import SETTINGS, books, varied_banks
from tests.vulnerability.helpers import write

BANKS, PRESSES = 10_000, 9
FIGURES = "document.querySelector('.stats').innerText"


def working_seconds(banks):
    start = time.process_time()
    outcome = apply(SETTINGS.scenarios["crisis-2008"], banks)
    Totals.of(outcome), charts.listing(outcome), specification(charts.waterfall(outcome).chart, "")
    return time.process_time() - start


def answer_seconds(tab):
    before, start = tab.evaluate(FIGURES), time.perf_counter()
    tab.get_by_role("slider", name="Construction loans").press("PageUp")
    tab.wait_for_function(f"before => {FIGURES} != before", arg=before)
    seconds = time.perf_counter() - start
    tab.wait_for_timeout(1000)
    return seconds


if __name__ == "__main__":
    sheets = varied_banks(BANKS, 0)
    filed = books(sheets)
    print(f"Working: {statistics.median(working_seconds(filed) for _ in range(PRESSES)):.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        # The simulated items are drawn apart, so the balance sheet needs room for them all.
        write(Path(folder), sheets.assign(total_assets=1.6 * sheets["total_assets"]).round())
        run_monitor(Path(folder), "refresh")
        with reading(Path(folder), width=1024) as reader:
            tab = reader.open("solvency").tab
            seconds = sorted(answer_seconds(tab) for _ in range(PRESSES - 2))
            print(
                f"In the browser: median {statistics.median(seconds):.2f} s, least {seconds[0]:.2f}"
            )

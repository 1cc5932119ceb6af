"""What every analysis must do, and how little a further one needs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.alerts.rules import rulebook
from monitor.analyses import registry
from monitor.core.software import shipped
from monitor.engine.computing import compute, stored_inputs, task_cache
from monitor.store.published import Published
from monitor.store.publishing import as_values
from tests.core.helpers import loan_book, write, write_book
from tests.page.helpers import copy_into, trapped_demo

FURTHER = {
    "__init__.py": "",
    "rules.toml": "rules = []",
    "spec.py": """
from monitor.analyses.contract import Analysis, AnalysisSettings, Headline, Indicator
from monitor.kinds import Kind

ANALYSIS = Analysis(
    name="counting",
    title="Counting",
    settings=AnalysisSettings,
    kinds=(Kind.LOANS,),
    indicators=(Indicator(name="counting.banks", subject="", unit="", meaning="", signal=True),),
    headlines=(
        Headline(
            indicator="counting.banks",
            subject="",
            title="Lenders counted",
            sentence=lambda facts: f"There were {facts.value:.0f} lenders.",
        ),
    ),
)
""",
    "run.py": """
from monitor.analyses.contract import EntryPoints, Result
from monitor.analyses.values import IndicatorRows
from monitor.kinds import Kind

def compute(request):
    rows = IndicatorRows("counting")
    for period, loans in request.inputs.frame(Kind.LOANS).groupby("period"):
        rows.add("banks", "", period, loans["lender"].nunique())
    return Result(values=rows.frame(), data_through=period, overdue_after=None)

ENTRY_POINTS = EntryPoints(compute=compute, release_dates=None)
""",
}


@pytest.mark.parametrize("name", registry.NAMES)
def test_headlines_and_default_rules_read_only_signals(name, settings):
    spec = registry.analysis(name)
    read = {rule.indicator for rule in rulebook(settings).rules.values() if rule.analysis == name}
    for each in spec.headlines:
        read |= {each.indicator, each.change, each.breaks, each.parts, each.weights}
        read.add(each.worry and each.worry.indicator)
    assert read - {None} <= {each.name for each in spec.indicators if each.signal}
    assert spec.calibrates == (registry.entry_points(name).calibrate is not None)


@pytest.fixture
def demo(home, tmp_path_factory):
    copy_into(home, trapped_demo(tmp_path_factory.getbasetemp()))


@pytest.mark.parametrize("name", registry.NAMES)
def test_signals_only_yields_the_declared_signals_of_a_full_run(name, demo, settings, database):
    run = Published.as_of(database).runs[name, "simulated"]
    signals = {each.name for each in registry.analysis(name).indicators if each.signal}
    inputs, cache = stored_inputs(database, run), task_cache(settings, run)
    alone = sorted(as_values(compute(database, run, inputs, cache, signals_only=True), run.dataset))
    in_full = [row for row in Published(database, [run]).rows() if row.indicator in signals]
    assert [row._replace(value=None) for row in alone] == [
        row._replace(value=None) for row in in_full
    ]
    assert [row.value for row in alone] == pytest.approx([row.value for row in in_full], abs=1e-9)


def test_a_further_analysis_is_one_folder_and_one_line(home, tmp_path):
    package = tmp_path / "site/monitor"
    shutil.copytree(Path(registry.__file__).parents[1], package)
    shutil.copytree(shipped("migrations"), package / "migrations", dirs_exist_ok=True)
    for file, text in FURTHER.items():
        write(package / "analyses/counting" / file, text)
    with (package / "analyses/registry.py").open("a") as file:
        file.write('NAMES = ("counting",)\n')
    write_book(home, loan_book([2019, 2020]))
    program = f"""
import datetime, pathlib
from monitor.cli.main import app
from monitor.demo.writing import Timeline, write_demo
for command in ["refresh"], ["status"], ["export"], ["report", "-o", "briefing.html"]:
    assert not app(command, standalone_mode=False)
write_demo(pathlib.Path({str(tmp_path / "demo")!r}), Timeline(datetime.date(2030, 1, 1)))
"""
    variables = os.environ | {"PYTHONPATH": str(package.parent)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=variables, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Lenders counted" in done.stdout and "counting.banks,d,,2020,8" in done.stdout
    assert "There were 8 lenders." in (tmp_path / "briefing.html").read_text("utf-8")

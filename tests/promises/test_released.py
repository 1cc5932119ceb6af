"""The two promises: a release's documented programs still run, and what it stored still opens.

The release is taken from this repository's history, and runs in this environment.
"""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from tests.alerts.helpers import MailCatcher
from tests.core.helpers import listed

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
RELEASES = ["473cd79", "8e50895"]  # one commit for each released schema
TODAY = datetime.now(UTC).date()
LAST_YEAR = str(TODAY - timedelta(days=300))
AS_OF_LAST_YEAR = ["export", "--as-of", LAST_YEAR]
ALERTS = ["alerts", "list", "--all", "--format", "json"]
SHOWN = [["export"], AS_OF_LAST_YEAR, ["runs", "--format", "json"], ALERTS]


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder with the release's `source`, a `home`, and the simulated `files` once written."""
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this clone lacks the release")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder / "source", filter="data")
    (folder / "home").mkdir()
    return folder


@pytest.fixture
def mail(release, home, monkeypatch):
    catcher = MailCatcher().start()
    # One home for both databases, so that the second finds the first's tasks in the cache.
    monkeypatch.setenv("MONITOR_HOME", str(release / "home"))
    monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp://127.0.0.1:{catcher.port}")
    monkeypatch.setenv("MONITOR_MAIL_TO", "desk@example.org")
    yield catcher
    catcher.stop()


def fill(release):
    """Each command of `SHOWN` and each run's export, with what the release prints for it."""
    script = Path(__file__).with_name("released_home.py")
    done = subprocess.run(
        [sys.executable, script, release / "files", json.dumps(SHOWN)],
        env=os.environ | {"PYTHONPATH": str(release / "source")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_same(command, released, now):
    """A later release may add keys to JSON, and changes nothing else."""
    if "json" not in command:
        assert now == released, command
        return
    old, new = (sorted(json.loads(each), key=itemgetter("id")) for each in (released, now))
    for before, after in zip(old, new, strict=True):
        assert {key: after[key] for key in before} == before


def test_a_released_database_opens_whole_and_its_upgrade_mails_nothing(
    each_database, release, mail, monitor, monkeypatch, tmp_path
):
    shown = fill(release)
    assert mail.take()
    for command, printed in shown:
        assert_same(command, printed, monitor(*command).stdout)
    runs, alerts = listed(monitor, "runs"), listed(monitor, "alerts", "list")
    assert len(runs) >= 8 and len(shown[1][1]) > 100_000
    assert any("Raised with the desk." in monitor("alerts", "show", a["id"]).stdout for a in alerts)
    assert "Under review." in monitor("alerts", "list").stdout
    monitor("status")
    if (edition := release / "files/edition.docx").exists():
        monitor("editions", "export", 1, "-o", release / "again.docx")
        assert (release / "again.docx").read_bytes() == edition.read_bytes()

    monitor("refresh", release / "files/inbox")

    assert [message["Subject"] for message in mail.take()] == []
    assert len(listed(monitor, "runs")) > len(runs)
    for command, printed in shown:
        if command == AS_OF_LAST_YEAR or "--run" in command:
            assert_same(command, printed, monitor(*command).stdout)
    if each_database == "sqlite":
        assert "revised data" not in monitor("diff").stdout
        monitor("report", "--as-of", LAST_YEAR, "-o", release / "briefing.html")
    if (backup := release / "files/backup").exists():
        monkeypatch.setenv("MONITOR_DATABASE_URL", f"sqlite:///{tmp_path / 'restored.sqlite'}")
        monitor("restore", backup)
        for command, printed in shown:
            assert_same(command, printed, monitor(*command).stdout)


def examples(release):
    pages = [release / "source/README.md", *(release / "source/docs").rglob("*.md")]
    found = {
        page.stem: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
        for page in pages
    }
    return {name: "\n".join(blocks) for name, blocks in found.items() if blocks}


def write_what_the_examples_read(inbox):
    loans = pd.read_csv(inbox / "loans/simulated/loans.csv")
    loans.assign(period=loans["period"] - loans["period"].max() + 2022).to_csv(
        "loans.csv", index=False
    )
    prices = pd.read_csv(inbox / "prices/simulated/prices.csv").iloc[-700:]
    prices.set_axis(["date", "JPM", "XOM", *prices.columns[3:]], axis=1).to_csv(
        "prices.csv", index=False
    )
    sheets = pd.read_csv(inbox / "balance-sheets/simulated/balance-sheets.csv")
    quarters = sorted(set(sheets["period"]))
    sheets[sheets["period"].isin(quarters[-9:-1])].to_csv("sheets.csv", index=False)
    sheets[sheets["period"] == quarters[-1]].to_csv("projections.csv", index=False)

    series = pd.read_csv(inbox / "series/simulated-survey.csv", parse_dates=["period"])
    names = {
        "SIMULATED_SPREADS": "DRISCFLM",
        "SIMULATED_VOLATILITY": "VIXCLS",
        "SIMULATED_PREMIUM": "ebp",
    }
    series = series.assign(series=series["series"].map(names)).dropna()
    is_survey = series["series"] == "DRISCFLM"
    index = series[is_survey].set_index("period")["value"].to_period("Q") / -100
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    return {"series": series, "index": index, "features": features, "target": features["a"]}


def test_every_python_example_of_the_released_manual_runs(release, mail, tmp_path, monkeypatch):
    if not list((release / "home").glob("*.sqlite*")):
        fill(release)
    monkeypatch.chdir(tmp_path)
    given = write_what_the_examples_read(release / "files/inbox")
    programs = examples(release)
    view = AppTest.from_string(programs.pop("page"), default_timeout=120).run()
    assert not view.exception and view.get("vega_lite_chart")
    assert len(programs) >= 5
    for name, program in programs.items():
        exec(compile(program, f"{name}.md", "exec"), dict(given))

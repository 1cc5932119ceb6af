"""The main job on the real files, through the installed command, against the reference values."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.alerts.helpers import MailCatcher
from tests.core.helpers import listed

pytestmark = pytest.mark.slow

COMMAND = Path(sys.executable).with_name("monitor")
KEY = ["indicator", "dataset", "subject", "period"]


class Installation:
    def __init__(self, home, **variables):
        self.variables = {"MONITOR_HOME": str(home), "MONITOR_WORKERS": "1", **variables}

    def __call__(self, *arguments):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MONITOR_")}
        command = [COMMAND, *map(str, arguments)]
        done = subprocess.run(
            command, env=inherited | self.variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def listed(self, *arguments):
        return json.loads(self(*arguments, "--format", "json"))

    def export(self, *arguments):
        frame = pd.read_csv(
            io.StringIO(self("export", *arguments)), dtype="str", keep_default_na=False
        )
        return frame.assign(value=pd.to_numeric(frame["value"])).set_index(KEY)


@pytest.fixture(scope="module")
def mail():
    catcher = MailCatcher().start()
    yield catcher
    catcher.stop()


@pytest.fixture(scope="module")
def real(tmp_path_factory, shared_data):
    """The 2017 vintage as known then, and then the inbox."""
    installation = Installation(tmp_path_factory.mktemp("real"))
    installation("refresh", shared_data / "vintage-2017", "--known-at", "2017-04-15")
    installation.in_2017 = installation.export()
    installation("refresh", shared_data / "inbox")
    installation.values = installation.export()
    return installation


def reference(shared_data, name):
    return pd.read_csv(
        shared_data / "reference" / f"{name}.csv", dtype={"period": str, "bank": str}
    )


def at(real, indicator, dataset, subjects, periods, column="value"):
    keys = pd.DataFrame({"subject": subjects, "period": periods}).itertuples(index=False)
    return real.values.loc[[(indicator, dataset, *key) for key in keys], column].tolist()


@pytest.mark.parametrize("name", ["absorption_1", "absorption_5", "binary_absorption_1"])
def test_absorption_ratios_match_the_reference(real, shared_data, name):
    expected = reference(shared_data, "loans-fossil-finance")
    found = at(real, f"loans.{name}", "fossil-finance", "total", expected["period"])
    assert found == pytest.approx(expected[name].tolist(), abs=1e-6)


@pytest.mark.parametrize("approach", ["standard", "covariance", "correlation"])
@pytest.mark.parametrize("name", ["mean_correlation", "state"])
def test_market_states_match_the_reference(real, shared_data, approach, name):
    expected = reference(shared_data, "markets-sp500")
    found = at(real, f"markets.{name}", "sp500", approach, expected["centre"])
    assert found == pytest.approx(expected[f"{approach}_{name}"].tolist(), abs=1e-6)


@pytest.mark.parametrize("side", ["asset", "funding"])
def test_groups_and_energies_match_the_reference(real, shared_data, side):
    expected = reference(shared_data, "herding-us-gross-loans")
    keys = "us", expected["bank"], expected["period"]
    energies = at(real, f"herding.{side}_energy", *keys)
    assert energies == pytest.approx(expected[f"{side}_energy"].tolist(), abs=1e-6)
    assert at(real, f"herding.{side}_group", *keys, "label") == expected[f"{side}_group"].tolist()


def test_the_2017_estimates_are_the_published_ones_and_stay_as_of_2017(real):
    pd.testing.assert_frame_equal(real.export("--as-of", "2017-06-30"), real.in_2017)
    names = ["model1/nu", "model1/constant", "model1/peer"]
    keys = [("sentiment.coefficient", "us", name, "2017Q1") for name in names]
    assert real.in_2017.loc[keys, "value"].round(4).tolist() == [1.6657, 0.0009, 1.0440]
    first_survey = "sentiment.dics", "us", "", "1990Q2"
    assert real.in_2017.loc[first_survey, "value"] == pytest.approx(-0.120)
    assert real.values.loc[first_survey, "value"] == pytest.approx(-0.107)


def test_postgresql_gives_the_same_values_one_summary_and_then_silence(
    real, shared_data, postgres_url, mail
):
    other = Installation(
        real.variables["MONITOR_HOME"],
        MONITOR_DATABASE_URL=postgres_url,
        MONITOR_SMTP_URL=f"smtp://127.0.0.1:{mail.port}",
        MONITOR_MAIL_TO="desk@example.org",
    )
    for _ in range(2):
        other("refresh", shared_data / "inbox")
        assert (len(mail.received), len(other.listed("runs"))) == (1, 12)
    pd.testing.assert_frame_equal(other.export(), real.values, check_exact=True)


def test_the_bridge_from_2017_lists_the_restated_surveys(real):
    (us,) = real.listed("diff", 1)
    assert sum(row["subject"] == "DRISCFLM" for row in us["restated"]) == 43
    for bridge in us["bridges"]:
        change = bridge["after"]["value"] - bridge["before"]["value"]
        assert sum(bridge["causes"].values()) == pytest.approx(change, abs=1e-15)
        assert bridge["causes"]["new data"] and not bridge["causes"]["changed settings or code"]


def test_a_run_of_each_analysis_reproduces(real, monitor, monkeypatch):
    monkeypatch.setenv("MONITOR_HOME", real.variables["MONITOR_HOME"])
    first = {run["analysis"]: run["id"] for run in reversed(listed(monitor, "runs"))}
    assert len(first) == 6
    assert all(listed(monitor, "reproduce", run)["agrees"] for run in first.values())

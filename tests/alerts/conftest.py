import base64

import pandas as pd
import pytest

from monitor.analyses import registry
from monitor.analyses.contract import EntryPoints, Result
from monitor.core import periods
from monitor.errors import InputError
from monitor.kinds import Kind
from tests.alerts.helpers import SETTINGS, SURVEY, Desk, Hook, MailCatcher, values_of

ONE_PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture(autouse=True)
def quick_charts(request, monkeypatch):
    """Drawing takes a second a message, so only the tests that ask for `real_charts` do it."""
    from monitor.alerts import mail as layout
    from monitor.alerts import senders

    senders._letter_of.cache_clear()
    if "real_charts" not in request.fixturenames:
        monkeypatch.setattr(layout, "_chart", lambda item: ONE_PIXEL)


@pytest.fixture
def real_charts():
    pass


@pytest.fixture
def desk(database, home):
    return Desk(database, home)


@pytest.fixture
def mail(home, monkeypatch):
    catcher = MailCatcher().start()
    monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp://127.0.0.1:{catcher.port}")
    monkeypatch.setenv("MONITOR_MAIL_FROM", "Monitor <monitor@example.org>")
    monkeypatch.setenv("MONITOR_MAIL_TO", "desk@example.org")
    yield catcher
    catcher.stop()


@pytest.fixture
def hook(home, monkeypatch):
    server = Hook()
    url = f"http://127.0.0.1:{server.server_port}/hooks/s3cret-token"
    monkeypatch.setenv("MONITOR_WEBHOOK_URL", url)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def computed(home, monkeypatch):
    """A plain analysis in sentiment's place: the survey itself, out 40 days into its quarter."""
    calls = []

    def compute(request):
        rows = request.inputs.frame(Kind.SERIES).query("series == @SURVEY")
        calls.append(rows)
        if (rows["value"] == -99).any():
            raise InputError("-99 is no answer")
        labels = [periods.containing(day, 3) for day in rows["period"]]
        values = values_of(
            [("sentiment.dics", "", *pair) for pair in zip(labels, rows["value"], strict=True)]
        )
        due = periods.last_day(periods.shift(max(labels), 1))
        return Result(values=values, data_through=max(labels), overdue_after=due)

    def release_dates(kind, frame, settings, dataset):
        return frame["period"] + pd.to_timedelta(40 * (frame["series"] == SURVEY), "D")

    plain = EntryPoints(compute=compute, release_dates=release_dates)
    monkeypatch.setattr(registry, "entry_points", lambda name: plain)
    (home / "monitor.toml").write_text(SETTINGS)
    (home / "inbox/series").mkdir(parents=True)
    return calls

import json
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from monitor.alerts.delivery import raise_and_deliver
from monitor.alerts.listing import alerts_at
from monitor.analyses import registry
from monitor.analyses.contract import Result
from monitor.analyses.values import IndicatorRows
from monitor.core import periods
from monitor.core.jobs import JobReport
from monitor.settings import load_settings
from monitor.store.publishing import publish
from monitor.store.runs import Purpose, RunSpec

SIGNAL, PARTS = "loans.absorption_1", "loans.contribution"
RULE = f"""
[[rules]]
name = "crowded"
title = "Crowded lending"
indicator = "{SIGNAL}"
above = 1
reading = "It stood at {{value:.1f}} in {{period}}."
behind = ["{PARTS}"]
"""


SURVEY, DRIVER = registry.analysis("sentiment").series(
    registry.analysis("sentiment").settings(), "us"
)[:2]
SETTINGS = """
workers = 1
[[rules]]
name = "high"
indicator = "sentiment.dics"
above = 1
[[events]]
name = "Crash"
start = 2002-01-01
end = 2002-06-30
"""
VALUES = [0, 0, 0, 0, 0, 2, 3, 0, 0, 0, 0, 0, 0, 0, 5, 0]  # from 2000Q1


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def quarters(values, start="2000Q1"):
    """{period: value}, in which None leaves a gap."""
    return {periods.shift(start, at): each for at, each in enumerate(values) if each is not None}


def values_of(rows):
    """A run's values from (indicator, subject, period, value, label) rows of one analysis."""
    collected = IndicatorRows(rows[0][0].partition(".")[0] if rows else "")
    for indicator, *fields in rows:
        collected.add(indicator.partition(".")[2], *fields)
    return collected.frame()


def write_survey(home, values):
    lines = [f"{SURVEY},{period},{value}\n" for period, value in quarters(values).items()]
    (home / "inbox/series/survey.csv").write_text("series,period,value\n" + "".join(lines))


class MailCatcher:
    """A real SMTP server on loopback, which can be stopped and made to refuse."""

    def __init__(self, **options):
        self.port, self.options, self.controller = free_port(), options, None
        self.received, self.refused, self.on_data = [], set(), lambda message: "250 OK"

    def start(self):
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port, **self.options)
        self.controller.start()
        return self

    def stop(self):
        if self.controller:
            self.controller.stop()
        self.controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        message.delivered_to = envelope.rcpt_tos
        if (reply := self.on_data(message)).startswith("250"):
            self.received.append(message)
        return reply

    def take(self):
        taken, self.received = self.received, []
        return taken


def server_tls(authority, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


class Hook(ThreadingHTTPServer):
    """A webhook's receiver on loopback."""

    def __init__(self):
        self.status, self.posts = 200, []
        super().__init__(("127.0.0.1", 0), _HookHandler)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _HookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.headers, body))
        self.send_response(self.server.status)
        self.send_header("Location", self.path)
        self.end_headers()

    def log_message(self, *_):
        pass


def text_of(message, subtype="plain"):
    return message.get_body((subtype,)).get_content().replace("\r\n", "\n")


class Desk:
    """Publishes planted runs, and takes the alerts' step of a refresh on a clock of its own."""

    def __init__(self, database, home):
        self.database, self.home = database, home
        self.now, self.version = datetime(2020, 1, 1, tzinfo=UTC), 0
        self.configure(RULE)

    def configure(self, toml):
        (self.home / "monitor.toml").write_text(toml, encoding="utf-8")

    def publish(self, values=(), *, rows=(), dataset="book", due=None, known_at=None, **spec):
        """`values` are the signal's by quarter: one list, or a list for each subject."""
        series = values if isinstance(values, dict) else {"total": values}
        rows = list(rows) + [
            (SIGNAL, subject, period, value, "")
            for subject, own in series.items()
            for period, value in quarters(own).items()
        ]
        through = max((row[2] for row in rows), default=None)
        result = Result(values=values_of(rows), data_through=through, overdue_after=due)
        self.now, self.version = self.now + timedelta(seconds=1), self.version + 1
        usual = {
            "analysis": "loans",
            "dataset": dataset,
            "purpose": Purpose.INDICATORS,
            "known_at": known_at or self.now,
            "last_load_id": 0,
            "input_version": str(self.version),
            "settings": {"seed": 0},
            "code_version": "1",
            "calibration_id": None,
        }
        with self.database.writing() as connection:
            return publish(connection, RunSpec(**usual | spec), result, "", self.now)

    def refresh(self, *, after=timedelta(seconds=1), fails=False, **options):
        self.now += after
        report = JobReport()
        raise_and_deliver(self.database, load_settings(self.home), self.now, report, **options)
        assert bool(report.problems) == fails, report.problems
        return report

    def arrive(self, values=(), *, fails=False, **details):
        self.publish(values, **details)
        return self.refresh(fails=fails)

    def episodes(self, state=None, moment=None):
        found = (alert.episode for alert in alerts_at(self.database, moment, self.now))
        return sorted((each for each in found if state in (None, each.state)), key=lambda e: e.id)

"""A small installation whose commands are real processes, to be disturbed and then judged."""

import multiprocessing
import os
import re
import shutil
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from benchmarks.inbox import write_inbox
from monitor.store.actions import actions
from monitor.store.database import Database
from monitor.store.published import Published
from monitor.store.schema import Moment, observations, whole_schema
from tests.alerts.helpers import MailCatcher

RECIPIENTS = ("ann@example.org", "bo@example.org")
SETTINGS = """
settle_seconds = 0
workers = 1

[markets]
restarts = 5
subsets = 2
robustness_draws = 1
first_day = 2022-01-03

[[rules]]
name = "any-likeness"
title = "Lenders are alike"
indicator = "loans.absorption_1"
above = 0
"""

# Children fork from a process that has done the imports, which take longer than the work.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.faults.preloaded"])


def _run(arguments, environment, log):
    from monitor.cli.main import main

    os.environ.update(environment)
    sys.argv = ["monitor", *map(str, arguments)]
    with log.open("w") as sys.stderr:
        main()


@dataclass(frozen=True)
class State:
    observations: dict
    values: dict


class Trial:
    def __init__(self, folder, mail, postgres_url=None, home=None):
        self.mail, self.home, self.log = mail, home or folder / "home", folder / "log"
        self.url = postgres_url or f"sqlite:///{self.home}/monitor.sqlite"
        write_inbox(self.home / "inbox", scale=0.1)
        (self.home / "monitor.toml").write_text(SETTINGS)

    def start(self, *arguments):
        """A command, by default a refresh."""
        environment = {
            "MONITOR_HOME": str(self.home),
            "MONITOR_DATABASE_URL": self.url,
            "MONITOR_SMTP_URL": f"smtp://127.0.0.1:{self.mail.port}",
            "MONITOR_MAIL_TO": ",".join(RECIPIENTS),
        }
        self.log.write_text("")
        process = processes.Process(
            target=_run, args=(arguments or ["refresh"], environment, self.log)
        )
        process.start()
        return process

    def finish(self, process):
        process.join(300)
        return process.exitcode, self.log.read_text()

    def run(self, *arguments):
        code, said = self.finish(self.start(*arguments))
        assert code == 0, said

    def wait_for(self, words, process):
        while words not in self.log.read_text():
            assert process.is_alive() or words in self.log.read_text(), self.log.read_text()
            time.sleep(0.002)

    def state(self):
        with Database(sa.make_url(self.url)) as database:
            with database.reading() as connection:
                if not sa.inspect(connection).has_table("observations"):
                    return State({}, {})
                counted = sa.select(observations.c.kind, sa.func.count()).group_by("kind")
                counts = dict(connection.execute(counted).all())
            runs = Published.as_of(database).runs
            return State(counts, {key: Published(database, [runs[key]]).rows() for key in runs})

    def rows(self):
        """All that the tables hold, but for times and for ids, which PostgreSQL may skip."""
        found = {}
        with Database(sa.make_url(self.url)) as database, database.reading() as connection:
            for table in set(whole_schema().sorted_tables) - {actions}:  # it outlasts a restore
                columns = [each for each in table.c if not isinstance(each.type, Moment)]
                rows = connection.execute(sa.select(*columns).order_by(*table.primary_key))
                ids = {"id", "load_id", "retracted_by"}
                found[table.name] = [
                    {name: bool(cell) if name in ids else cell for name, cell in row.items()}
                    for row in rows.mappings()
                ]
        return found

    def heard(self):
        """For each recipient, the text of each distinct message.

        Alerts' numbers are left out, since PostgreSQL skips those of a rolled-back transaction.
        """
        texts = {}
        for message in self.mail.take():
            by_id = texts.setdefault(message.delivered_to[0], {})
            text = message.get_body(["plain"]).get_content()
            by_id[message["Message-ID"]] = re.sub(r"(?i)(alert[ =])\d+", r"\1", text)
        return {recipient: list(by_id.values()) for recipient, by_id in texts.items()}

    def forget_everything(self):
        shutil.rmtree(self.home / "cache", ignore_errors=True)
        for path in self.home.glob("monitor.sqlite*"):
            path.unlink()
        if self.url.startswith("postgresql"):
            with Database(sa.make_url(self.url)) as database, database.writing() as connection:
                connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


@contextmanager
def mail_server():
    catcher = MailCatcher().start()
    try:
        yield catcher
    finally:
        catcher.stop()


def assert_nothing_half_done(found, whole):
    assert found.observations.items() <= whole.observations.items()
    assert all(values == whole.values[key] for key, values in found.values.items())


def assert_each_heard_the_alert(heard):
    assert set(heard) == set(RECIPIENTS)
    for texts in heard.values():
        assert sum("Lenders are alike" in text for text in texts) == 1

"""Real processes: two at once, signals, the health check, the heartbeat, and their deployment."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from monitor.scheduler import ALIVE_FILE, is_alive
from monitor.scheduler.service import Heartbeat
from monitor.settings import load_settings
from monitor.store.database import REFRESH_LOCK
from monitor.store.loads import list_loads
from tests.service.helpers import Timeline, attempts, either, known, only_jobs, stored

pytestmark = pytest.mark.slow

SERIES_ONLY = '[downloads]\nskip = ["bis", "fdic", "french", "world-bank", "fred", "ecb"]'
NEW_YEAR = 'when = "0 0 1 1 *"'


@pytest.fixture
def start(tmp_path):
    started = []

    def run(*arguments):
        log = tmp_path / f"{len(started)}.log"
        command = [sys.executable, "-c", "from monitor.cli.main import main; main()", *arguments]
        with log.open("w") as stream:
            started.append(subprocess.Popen(command, stderr=stream))
        started[-1].said = log.read_text
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def held_up(publishers, publisher):
    """Makes a publisher keep its replies back, until the event is set."""
    release = threading.Event()
    publishers.faults[publisher] = lambda handler, body: not release.wait(120)
    return release


def write_inbox(home):
    """One good file, and a broken one that raises an alert."""
    (folder := home / "inbox" / "series").mkdir(parents=True)
    (folder / "good.csv").write_text("series,period,value\nOURS,2020Q4,1.5\n")
    (folder / "broken.csv").write_text("series,period,value\nTHEIRS,soon,1.5\n")


def assert_all_happened_once(database, mail):
    with database.reading() as connection:
        paths = Counter(path for load in list_loads(connection) for path in load.paths)
    assert list(paths.values()) == [1] * 4  # the good file, the bond premium and two TANKAN series
    assert set(Counter((row.subject, row.period) for row in stored(database)).values()) == {1}
    assert sorted(each.delivered_to for each in mail.take()) == [
        ["a@example.org"],
        ["b@example.org"],
    ]


@pytest.mark.parametrize("each_database", either("postgresql"), indirect=True)
def test_two_refreshes_at_once_load_and_mail_once(
    each_database, home, mail, start, publishers, monkeypatch, request
):
    monkeypatch.setenv("MONITOR_MAIL_TO", "a@example.org, b@example.org")
    (home / "monitor.toml").write_text(SERIES_ONLY)
    write_inbox(home)

    both = [start("refresh", "--download") for _ in range(2)]  # they also race to migrate

    assert [process.wait(240) for process in both] == [1, 1]
    assert all("broken.csv" in process.said() for process in both)
    database = request.getfixturevalue("database")
    assert_all_happened_once(database, mail)
    assert [each.summary == "Nothing new." for each in attempts(database)] == [False, True]


@pytest.mark.parametrize("each_database", either("sqlite"), indirect=True)
def test_two_schedulers_at_once_run_each_job_and_send_each_mail_once(
    each_database, database, home, mail, start, publishers, monkeypatch
):
    monkeypatch.setenv("MONITOR_MAIL_TO", "a@example.org, b@example.org")
    names = ("inbox", "surveys", "briefing", "mail")
    rarely = "".join(f"\n[jobs.{name}]\n{NEW_YEAR}" for name in names)
    (home / "monitor.toml").write_text(only_jobs(*names, more=SERIES_ONLY + rarely))
    write_inbox(home)

    with database.lock("scheduler"):  # so that both find the first job due
        both = [start("serve") for _ in range(2)]
        wait_until(lambda: all("Running the jobs" in process.said() for process in both))
    wait_until(lambda: attempts(database, "mail"))
    for process in both:
        process.terminate()

    assert [process.wait(60) for process in both] == [0, 0]
    assert [(each.job, each.repeats) for each in attempts(database)] == [(n, 1) for n in names]
    assert len(publishers.requests) == 3
    assert_all_happened_once(database, mail)


def test_on_sigterm_the_running_job_finishes_and_no_other_starts(
    database, home, start, publishers, monitor, monkeypatch
):
    monkeypatch.setenv("MONITOR_STOP_SECONDS", "200")
    monkeypatch.setenv("MONITOR_HEARTBEAT_URL", f"{publishers.url}/watcher/secret?token=secret")
    (home / "monitor.toml").write_text(only_jobs("surveys", "mail", more=SERIES_ONLY))
    release = held_up(publishers, "bond-premium")
    monitor("serve", "--check", exits=1)

    process = start("serve")
    wait_until(lambda: publishers.asked("bond-premium") and publishers.asked("watcher"))
    wait_until(lambda: is_alive(home))
    monitor("serve", "--check")
    process.terminate()
    release.set()

    assert process.wait(120) == 0
    assert [(each.job, each.result) for each in attempts(database)] == [("surveys", "ok")]
    assert publishers.asked("watcher") == ["/watcher/secret?token=secret"]
    assert process.said().endswith("Z Stopped.\n") and "secret" not in process.said()
    monitor("serve", "--check", exits=1)


@pytest.mark.parametrize(
    ("each_database", "stuck_at"),
    [("sqlite", "a publisher"), ("postgresql", "a lock")],
    indirect=["each_database"],
)
def test_a_job_that_outlasts_the_grace_is_cut_short_and_runs_at_the_next_start(
    each_database, database, home, start, publishers, monkeypatch, stuck_at
):
    monkeypatch.setenv("MONITOR_STOP_SECONDS", "0.2")
    (home / "monitor.toml").write_text(only_jobs("surveys", more=SERIES_ONLY))
    release = held_up(publishers, "bond-premium")

    with database.lock(REFRESH_LOCK if stuck_at == "a lock" else "another"):
        process = start("serve")
        wait_until(lambda: is_alive(home) if stuck_at == "a lock" else publishers.requests)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert "cut short" in process.said() and "Traceback" not in process.said()
    assert stored(database) == []

    release.set()
    assert Timeline(database).round() == ["surveys"]
    assert known(database, "ebp") == publishers.bond_premium


def test_the_heartbeat_stops_while_a_job_is_overdue(database, settings, home, monkeypatch):
    monkeypatch.setattr("monitor.scheduler.service.BEAT_SECONDS", 0.01)
    heartbeat = Heartbeat(database, settings)
    with heartbeat.beating():
        heartbeat.stay_healthy_for(60)
        wait_until(lambda: is_alive(home))
        heartbeat.stay_healthy_for(0)
        time.sleep(0.2)
        os.utime(home / ALIVE_FILE, (0, 0))
        time.sleep(0.2)
        assert not is_alive(home)


def test_the_heartbeat_is_withheld_while_mail_cannot_leave(
    database, home, mail, monitor, publishers, monkeypatch
):
    monkeypatch.setenv("MONITOR_HEARTBEAT_URL", f"{publishers.url}/watcher")
    heartbeat = Heartbeat(database, load_settings())
    write_inbox(home)
    mail.refused.add("desk@example.org")
    monitor("refresh", exits=1)
    heartbeat.call_watcher()
    assert publishers.requests == []

    mail.refused.clear()
    monitor("refresh", exits=1)
    heartbeat.call_watcher()
    assert publishers.requests == ["/watcher"]


# What Compose makes of docker-compose.yml. No container is started.

ROOT = Path(__file__).parents[2]

needs_compose = pytest.mark.skipif(
    not shutil.which("docker-compose"), reason="docker-compose is not on the PATH"
)


def configured(folder, password):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    example = (ROOT / ".env.example").read_text()
    (folder / ".env").write_text(example.replace("PASSWORD=", f"PASSWORD={password}"))
    command, path = ["docker-compose", "config", "--format", "json"], {"PATH": os.environ["PATH"]}
    return subprocess.run(command, cwd=folder, env=path, capture_output=True, text=True)


@needs_compose
def test_there_is_no_default_password(tmp_path):
    result = configured(tmp_path, "")
    assert result.returncode and "set POSTGRES_PASSWORD" in result.stderr


@needs_compose
def test_every_service_is_checked_runs_without_root_and_stays_on_loopback(tmp_path):
    services = json.loads(configured(tmp_path, "p@ss/word").stdout)["services"]
    assert set(services) == {"database", "scheduler", "page", "mail"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert service["user"].partition(":")[0] not in ("", "0", "root")
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}


@needs_compose
def test_every_variable_of_the_monitor_is_one_of_its_settings(tmp_path, monkeypatch):
    given = json.loads(configured(tmp_path, "p@ss/word").stdout)["services"]["page"]["environment"]
    chosen = {name: value for name, value in given.items() if name.startswith("MONITOR_")}
    defaults = load_settings()
    for name, value in chosen.items():
        monkeypatch.setenv(name, value or "given")
    settings = load_settings()
    for name in (name.removeprefix("MONITOR_").lower() for name in chosen):
        assert getattr(settings, name) != getattr(defaults, name)

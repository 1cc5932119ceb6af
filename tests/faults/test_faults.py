import os
import shutil

import pytest

from tests.faults.killing import survive_refreshes, survive_undoing
from tests.faults.trial import Trial, assert_each_heard_the_alert, assert_nothing_half_done

pytestmark = pytest.mark.slow


def assert_reported_then_recovered(trial, code, said, undisturbed):
    assert code == 1 and "error: " in said and "Traceback" not in said, said
    assert "a fault in the monitor" not in said
    assert_nothing_half_done(trial.state(), undisturbed)
    trial.run("refresh")
    assert trial.state() == undisturbed
    assert_each_heard_the_alert(trial.heard())


def test_a_killed_command_loses_nothing(each_database, tmp_path, mail):
    trial = Trial(tmp_path, mail, os.environ.get("MONITOR_DATABASE_URL"))
    tally = survive_refreshes(trial, kills=3)
    assert tally["load"] == tally["compute"] == tally["deliver"] == 1
    assert survive_undoing(trial, kills=2).total() == 2


@pytest.mark.parametrize("moment", ["Loading prices", "Computing markets"])
def test_the_database_crashes_mid_run(own_server, tmp_path, mail, undisturbed, moment):
    server = own_server()
    trial = Trial(tmp_path, mail, server.url)
    process = trial.start()
    trial.wait_for(moment, process)
    server.restart()
    assert_reported_then_recovered(trial, *trial.finish(process), undisturbed)


@pytest.mark.parametrize(
    ("database", "kib_left"), [("sqlite", 900), ("sqlite", 2500), ("postgresql", 1500)]
)
def test_the_disk_fills(small_disk, request, tmp_path, mail, undisturbed, database, kib_left):
    server = request.getfixturevalue("own_server")() if database == "postgresql" else None
    trial = Trial(tmp_path, mail, server and server.url, home=small_disk / "home")
    with (filler := small_disk / "filler").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - kib_left * 1024)
    code, said = trial.finish(trial.start())
    filler.unlink()
    if server:
        server.restart()  # it stops if its write-ahead log cannot grow
    assert "space" in said or "full" in said
    assert_reported_then_recovered(trial, code, said, undisturbed)

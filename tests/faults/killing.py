"""SIGKILL commands at random moments: `python -m tests.faults.killing KILLS [POSTGRES_URL]`.

Three in five kills meet a refresh, and the others a retraction or a restore. The PostgreSQL
database is emptied again and again, so give one made for the purpose.
"""

import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import sqlalchemy as sa

from monitor.analyses.registry import NAMES
from monitor.store.database import Database
from monitor.store.loads import list_loads
from tests.faults.trial import (
    Trial,
    assert_each_heard_the_alert,
    assert_nothing_half_done,
    mail_server,
)

# Each phase, and the first words of the log that show it has begun.
RUNS = len(set(NAMES) - {"credit"})  # the trial has no series of credit
PHASES = {"migrate": "", "load": "Loading", "compute": "Computing", "deliver": f"Run {RUNS}:"}
ORDER = ("load", "compute", "deliver", "load", "compute", "deliver", "migrate")


def phase_lengths(trial):
    process, starts = trial.start(), []
    for words in PHASES.values():
        trial.wait_for(words, process)
        starts.append(time.monotonic())
    assert trial.finish(process)[0] == 0
    spans = itertools.pairwise([*starts, time.monotonic()])
    return {phase: end - start for phase, (start, end) in zip(PHASES, spans, strict=True)}


def was_killed(trial, words, delay, *arguments):
    process = trial.start(*arguments)
    trial.wait_for(words, process)
    time.sleep(delay)
    process.kill()
    return trial.finish(process)[0] < 0


def survive_refreshes(trial, kills, seed=0):
    """Returns the kills by phase, and how many messages came twice under one Message-ID."""
    trial.run("refresh")
    whole, heard = trial.state(), trial.heard()
    assert len(whole.values) == RUNS and all(whole.values.values())
    assert_each_heard_the_alert(heard)
    trial.forget_everything()
    lengths, draw, tally = phase_lengths(trial), random.Random(seed), Counter()
    trial.mail.take()
    while (done := tally.total() - tally["repeated messages"]) < kills:
        trial.forget_everything()
        phase = ORDER[done % len(ORDER)]
        if was_killed(trial, PHASES[phase], draw.uniform(0, lengths[phase])):
            tally[phase] += 1
        else:
            lengths[phase] *= 0.8  # the machine has grown faster since the phases were timed
        assert_nothing_half_done(trial.state(), whole)
        trial.run("refresh")
        assert trial.state() == whole
        tally["repeated messages"] += len(trial.mail.received) - len(heard)
        assert trial.heard() == heard
    return tally


def survive_undoing(trial, kills, seed=0):
    """Kill `retract` and `restore` in turn. Each must have done all of its work, or none.

    The one retracts every load of a refreshed home, and the other brings them back. Returns the
    kills by command and by what they left.
    """
    trial.run("backup", file := trial.home / "backup.zip", "--replace")
    with Database(sa.make_url(trial.url)) as database, database.reading() as connection:
        every_load = [each.id for each in list_loads(connection)]
    commands = {
        "Retracting": ("loads", "retract", *every_load),
        "Restoring": ("restore", file, "--replace"),
    }
    lengths, after, before = {}, {}, trial.rows()
    for words, arguments in commands.items():
        trial.wait_for(words, process := trial.start(*arguments))
        began = time.monotonic()
        assert trial.finish(process)[0] == 0
        lengths[words], after[words] = time.monotonic() - began, trial.rows()
    assert after["Retracting"] != before == after["Restoring"]
    draw, tally = random.Random(seed), Counter()
    turns = itertools.cycle(commands.items())
    while tally.total() < kills:
        words, arguments = next(turns)
        killed = was_killed(trial, words, draw.uniform(0, lengths[words]), *arguments)
        left = trial.rows()
        assert left in (before, after[words])
        if killed:
            tally[f"{words.lower()}: {'nothing' if left == before else 'all'} done"] += 1
        else:
            lengths[words] *= 0.9
        if left == before:
            trial.run(*arguments)
            assert trial.rows() == after[words]
        before = after[words]
    return tally


if __name__ == "__main__":
    url = sys.argv[2].replace("postgresql://", "postgresql+psycopg://") if sys.argv[2:] else None
    of_undoing = 2 * (all_kills := int(sys.argv[1])) // 5
    with tempfile.TemporaryDirectory() as scratch, mail_server() as mail:
        installation = Trial(Path(scratch), mail, url)
        print(dict(survive_refreshes(installation, all_kills - of_undoing)), flush=True)
        print(dict(survive_undoing(installation, of_undoing)))

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.alerts.helpers import free_port
from tests.conftest import POSTGRES_REQUIRED
from tests.faults.trial import Trial, mail_server


class Server:
    """A PostgreSQL server of the test's own, which it may crash or run out of disk."""

    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.url = f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def restart(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self.run("pg_ctl", "restart", "-m", "immediate", "-w", "-o", options, "-l", os.devnull)


@pytest.fixture
def mail():
    with mail_server() as catcher:
        yield catcher


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with mail_server() as catcher:
        trial = Trial(tmp_path_factory.mktemp("undisturbed"), catcher)
        trial.run("refresh")
        return trial.state()


@pytest.fixture
def open_folder():
    """Unlike pytest's own, one that the `postgres` user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def small_disk(open_folder):
    mounting = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", open_folder]
    if not shutil.which("mount") or subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("filling a disk needs the right to mount a small one")
    yield open_folder
    subprocess.run(["umount", "--lazy", open_folder], check=True)


@pytest.fixture
def own_server(open_folder):
    """A factory, so that a test can first mount a disk on the folder."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not any(found):
        (pytest.fail if POSTGRES_REQUIRED else pytest.skip)("PostgreSQL is not installed")
    servers = []

    def start():
        servers.append(Server(Path(next(filter(None, found))).resolve().parent, open_folder))
        servers[-1].restart()
        return servers[-1]

    yield start
    for server in servers:
        server.run("pg_ctl", "stop", "-m", "immediate")

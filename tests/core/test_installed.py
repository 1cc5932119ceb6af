"""The wheel, away from the checkout. Its dependencies are those of the test environment."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from monitor.analyses import registry

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_one_top_level_name_and_carries_its_folders(installed):
    assert [path.name for path in installed.iterdir() if "dist-info" not in path.name] == [
        "monitor"
    ]
    assert {"jobs", "migrations", "ui"} <= {path.name for path in (installed / "monitor").iterdir()}


def test_the_demo_runs_from_the_wheel_and_touches_nothing_of_the_users(installed, home, tmp_path):
    program = (
        f"import monitor.cli.main as m; assert m.__file__.startswith({str(installed)!r}); m.main()"
    )
    users_own = {"MONITOR_DATABASE_URL": f"sqlite:///{tmp_path}/users.sqlite"}
    done = subprocess.run(
        [sys.executable, "-c", program, "demo", "--no-ui"],
        env=os.environ | users_own | {"PYTHONPATH": str(installed)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "All of this data is simulated" in done.stdout
    assert done.stdout.count(" current ") == len(registry.NAMES)
    assert "Build-up: a group is drifting into wholesale funding" in done.stdout
    assert not list(tmp_path.glob("users.sqlite*")) and not list(home.glob("*.sqlite"))

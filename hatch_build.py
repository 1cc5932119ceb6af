"""Writes the commit into the wheel, so that runs can record it."""

import os
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            return
        # The image is built without the repository, and is told instead.
        software = runpy.run_path(Path(self.root, "monitor/core/software.py"))
        commit = os.environ.get("SOURCE_COMMIT") or software["commit"]()
        self._folder = TemporaryDirectory()
        (written := Path(self._folder.name, "COMMIT")).write_text(commit, encoding="ascii")
        build_data["force_include"][str(written)] = "monitor/COMMIT"

    def finalize(self, version, build_data, artifact_path):
        if version != "editable":
            self._folder.cleanup()

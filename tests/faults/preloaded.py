"""What every command of a trial would otherwise import and set up again."""

import gc
from importlib import import_module

from numba.core.registry import cpu_target

from monitor.analyses.registry import NAMES
from monitor.engine.planning import code_version

for module in (
    "tests.faults.trial",
    "alembic.command",
    "filelock",
    "monitor.alerts.senders",
    "monitor.charts.alerts",
    "monitor.cli.main",
    "monitor.engine.computing",
    "monitor.ingest.checking",
    "monitor.ingest.slips",
    "monitor.refresh",
    "monitor.store.backup",
    *(f"monitor.analyses.{name}.run" for name in NAMES),
):
    import_module(module)
for name in NAMES:
    code_version(name)
cpu_target.target_context.refresh()
gc.freeze()  # or each child's first collection would copy all of this memory

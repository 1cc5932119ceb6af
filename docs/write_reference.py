"""Writes the reference pages from the code: `python -m docs.write_reference`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from monitor.analyses.registry import analyses
from monitor.cli.main import app
from monitor.filings.settings import FilingsSettings
from monitor.settings import Settings

LONGEST_DEFAULT_SHOWN = 60

SETTINGS = """# Settings

Settings come from `monitor.toml` in the home folder, and from `MONITOR_*` variables, which win.
`MONITOR_HOME` names that folder; by default it is `systemic-risk-monitor` in your data directory
(`~/.local/share` on Linux). A misspelt name in the file is an error. Keep secrets in variables.

```toml
mail_to = ["desk@example.org"]     # or MONITOR_MAIL_TO

[herding]                          # every system
minimum_assets = 10_000_000        # or MONITOR_HERDING__MINIMUM_ASSETS

[filings.datasets.us]              # only the folder balance-sheets/us
exclude = ["1379552"]
```

`[filings]` holds for every analysis of balance sheets, and takes `datasets` too. Any of its
settings may also stand in one analysis's section, and then holds for that analysis alone.

A changed setting of an analysis makes a new run at the next refresh. `monitor runs --format json`
shows every setting of every run, the long defaults too.
"""
INDICATORS = """# Indicators

`monitor export` writes the columns `indicator,dataset,subject,period,value,label`. The dataset is
a loan book, market, region or banking system. Periods read `2016`, `2007Q4`, `2021-12` or
`2008-10-06`. In CSV, text that begins with `=`, `+`, `-` or `@` gains a leading apostrophe, so that
no spreadsheet runs it; the other formats keep it as it is. Matrices and graphs are tables, which
`monitor export --table '*'` lists. A signal is an indicator that a backtest can replay.
"""
COMMANDS = """# Commands

Results go to standard output, and messages to standard error. Exit code 0 is success, 1 a failure
that the message explains, and 2 wrong usage. A refresh that meets a bad file or a failing analysis
finishes the rest and exits 1. `monitor status` exits 1 while a job's last attempt has a problem or
mail is stuck; overdue data is shown and alerted, but is not a breakage. Before the command,
`--quiet` keeps only errors, and `--verbose` adds tracebacks.
"""


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *rows]
    return "".join(
        f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |\n" for line in lines
    )


def fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str, str]]:
    for name, field in model.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        yield f"`{prefix}{name}`", shown(default), field.description or ""
        for inner, step in nested(field.annotation):
            yield from fields(inner, f"{prefix}{name}{step}.")


def nested(annotation: Any, step: str = "") -> Iterator[tuple[type[BaseModel], str]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, step
    for argument in get_args(annotation):
        yield from nested(argument, step + (".NAME" if get_origin(annotation) is dict else ""))


def shown(default: Any) -> str:
    if isinstance(default, BaseModel) or default in (None, "", (), {}):
        return ""
    text = json.dumps(to_jsonable_python(default))
    return f"`{text}`" if len(text) <= LONGEST_DEFAULT_SHOWN else "built in"


def settings_page() -> str:
    shared = list(fields(FilingsSettings))
    sections = {"Top level": list(fields(Settings)), "[filings]": shared}
    for analysis in analyses():
        sections[f"[{analysis.name}]"] = [r for r in fields(analysis.settings) if r not in shared]
    header = ("Setting", "Default", "Meaning")
    return SETTINGS + "".join(
        f"\n## {title}\n\n{table(header, rows)}" for title, rows in sections.items()
    )


def indicators_page() -> str:
    page, header = INDICATORS, ("Indicator", "Subject", "Unit", "Meaning", "Signal")
    for analysis in analyses():
        rows = [
            (
                f"`{each.name}`",
                f"`{each.subject}`" if each.subject else "",
                each.unit,
                each.meaning,
                "yes" if each.signal else "",
            )
            for each in analysis.indicators
            if not each.name.endswith(".basis")
        ]
        page += f"\n## {analysis.title}\n\n{table(header, rows)}"
    return page


def command_sections(group: Any, path: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from command_sections(command, f"{path} {name}")
            continue
        context = command.context_class(command, info_name=f"{path} {name}", terminal_width=96)
        yield f"\n## {path} {name}\n\n```text\n{command.get_help(context)}\n```\n"


def pages() -> dict[Path, str]:
    folder = Path(__file__).with_name("reference")
    commands = COMMANDS + "".join(command_sections(typer.main.get_command(app), "monitor"))
    texts = {"settings": settings_page(), "indicators": indicators_page(), "commands": commands}
    return {folder / f"{name}.md": text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

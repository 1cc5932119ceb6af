"""HTML from templates, which escape every text that they are given."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup

from monitor.analyses import registry
from monitor.core.words import counted, ordinal


def render(template: str, **context: object) -> Markup:
    """Fill a template. `overview/board.html` is `board.html` of `monitor.overview`."""
    return Markup(_environment().get_template(template).render(context))


@cache
def styles(*sheets: str) -> Markup:
    """One style element, from sheets named as templates are."""
    places = (sheet.split("/") for sheet in sheets)
    paths = (files("monitor") / package / "templates" / name for package, name in places)
    return Markup("<style>" + "".join(path.read_text("utf-8") for path in paths) + "</style>")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PrefixLoader(
            {name: PackageLoader(f"monitor.{name}") for name in ("briefing", "overview", "page")}
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "ordinal": ordinal}
    environment.globals.update(analysis=registry.analysis)
    return environment

"""Charts drawn as images by a process of their own, while the caller prepares the next.

The library holds Python's lock as it draws, so a thread would not do.
"""

from concurrent.futures import Future
from typing import Any, NamedTuple

IDLE_SECONDS = 30  # after which the process ends, and frees its JavaScript engine


class Drawing(NamedTuple):
    svg: str
    png: bytes  # at twice the width, for print


def draw(specification: dict[str, Any]) -> Future[Drawing]:
    """Begin to draw a Vega-Lite specification."""
    from joblib.externals.loky import get_reusable_executor

    executor = get_reusable_executor(max_workers=1, timeout=IDLE_SECONDS)
    drawing: Future[Drawing] = executor.submit(_draw, specification)
    return drawing


def warm_up() -> None:
    """Start the process, whose first chart takes a second, while the caller loads its libraries."""
    draw({"data": {"values": [{}]}, "mark": {"type": "text", "text": "0"}})


def _draw(specification: dict[str, Any]) -> Drawing:
    import vl_convert

    svg = vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])
    return Drawing(svg, vl_convert.svg_to_png(svg, scale=2))

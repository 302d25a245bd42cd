"""Self-contained HTML pages: escaped templates, with figures as inline SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from edgeagent import __version__
from edgeagent.atomic import replacing
from edgeagent.outputs.spectrum_charts import SYMBOLS
from edgeagent.outputs.wording import STALE, URGENCY_WORDS, finding, unix_time, words
from edgeagent.states import RUNNING
from edgeagent.units import DAY_S, HOUR_S

NARROW_IN, WIDE_IN = 4.0, 8.4
"""A narrow figure's text is still 10 px high on a phone."""
STATE_COLOURS = {
    "ok": "#1b7f45",
    "learning": "#1f6fb2",
    "warning": "#b36b00",
    "alarm": "#c62828",
    "stopped": "#5d6b78",
    "sensor_fault": "#7b3fb3",
    "unreadable": "#7b3fb3",
    STALE: "#4a4a4a",
    "": "#808080",
}
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    # A label with dollar signs is the user's text, not a formula.
    "text.parse_math": False,
}


@contextmanager
def chart_style() -> Iterator[None]:
    """Make and draw figures inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(
    width_in: float, height_in: float, layout: Literal["constrained"] | None = "constrained"
) -> Figure:
    return Figure(figsize=(width_in, height_in), layout=layout)


def inline_svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])


def utc(time_s: float, seconds: bool = False) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M{':%S' * seconds}} UTC"


def duration(seconds: float) -> str:
    size_s, unit = next(
        (pair for pair in ((DAY_S, "days"), (HOUR_S, "h")) if seconds >= 2 * pair[0]), (60, "min")
    )
    return f"{seconds / size_s:.{int(size_s > 60)}f} {unit}"


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill a file of `templates/`, which extends `page.html` and sets its blocks `title` and `body`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgeagent.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(utc=utc, unix_time=unix_time, duration=duration, words=words)
    environment.globals.update(
        colours=STATE_COLOURS, urgencies=URGENCY_WORDS, symbols=SYMBOLS, running=RUNNING, finding=finding
    )
    pieces = environment.get_template(template).generate(version=__version__, **values)
    with replacing(path) as file:
        file.writelines(piece.encode(errors="replace") for piece in pieces)

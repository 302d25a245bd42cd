"""The page's charts of the newest frame and of stored spectra, as the reader has chosen to see them."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from edgeagent.errors import InputError
from edgeagent.monitor.reading import Measurement
from edgeagent.outputs.charts import Chart, entropy_charts, raw_charts, waveform_charts
from edgeagent.outputs.contract import Controls
from edgeagent.outputs.spectra import Spectra, measured_spectra, setup_of
from edgeagent.outputs.spectrum_charts import (
    BASELINE,
    Dated,
    View,
    reference,
    spectrum_charts,
    stored,
    telling_axis,
    telling_kind,
    waterfall,
)
from edgeagent.outputs.web.board import Board
from edgeagent.states import RUNNING
from edgeagent.storage.spectra import Entry, SpectraStore

NO_BASELINE_NOTE = "No baseline spectrum yet: one is kept once the machine runs steadily and is sound."
GONE_NOTE = "The spectrum to compare with is no longer kept, or is of other channels."


class Choice(Struct):
    point: str
    channel: str | None = None
    """By default, or if there is none of that name, the one that shows the most."""
    x: Literal["hz", "orders"] = "hz"
    y: Literal["linear", "db"] = "linear"
    shown: str | None = None
    """The id of a stored spectrum, in place of the newest."""
    against: str = BASELINE
    """Or `none`, or the id of a stored spectrum."""
    kind: Literal["velocity", "acceleration", "envelope"] | None = None


class _Shown(NamedTuple):
    now: Dated
    setup: str
    frame: Measurement | None = None


class SignalViews:
    def __init__(self, board: Board, controls: Controls, store: SpectraStore) -> None:
        self._board, self._controls, self._store = board, controls, store
        self._computed: tuple[Measurement, Spectra] | None = None

    def frame(self, choice: Choice) -> dict[str, Any]:
        faults, entries = self._board.faults(choice.point), self._store.entries(choice.point)
        shown = self._shown(choice, entries)
        rejected = raw_charts(self._controls.rejected(choice.point))
        answer: dict[str, Any] = {"age_s": self._board.frame_age_s(choice.point), "charts": rejected}
        if not shown:
            return answer
        now, setup, frame = shown
        if choice.against == BASELINE:
            then = reference(self._store, entries, setup, now.spectra.rpm)
            note = "" if then and then.name == BASELINE else NO_BASELINE_NOTE
        else:
            entry = _with_id(entries, choice.against)
            then = stored(self._store, entry, "earlier") if entry and entry.setup == setup else None
            note = "" if then or choice.against == "none" else GONE_NOTE
        view = self._view(choice, now.spectra)
        charts = spectrum_charts(now, then, faults, view)
        if frame:
            charts += waveform_charts(frame, view.axis) + entropy_charts(frame)
        return answer | {
            "charts": rejected + charts,
            "channels": now.spectra.channels,
            "note": note,
            "stored_s": now.time_s,
        }

    def dates(self, point: str) -> list[dict[str, Any]]:
        self._board.faults(point)  # It refuses a name that is no point's.
        return [each._asdict() for each in reversed(self._store.entries(point)) if not each.is_baseline]

    def waterfall(self, choice: Choice, length_s: float | None) -> list[Chart]:
        (from_s, to_s), faults = self._board.span(choice.point, length_s), self._board.faults(choice.point)
        entries = self._store.entries(choice.point)
        if not (shown := self._shown(choice, entries)):
            return []
        within, view = (
            [each for each in entries if from_s <= each.time_s < to_s],
            self._view(choice, shown.now.spectra),
        )
        return waterfall(self._store, within, choice.kind or telling_kind(faults), faults, view)

    def _shown(self, choice: Choice, entries: list[Entry]) -> _Shown | None:
        frame, state = self._controls.latest(choice.point), self._board.state(choice.point)
        entry, name = _with_id(entries, choice.shown), "chosen"
        if choice.shown and not entry:
            raise InputError("that spectrum is no longer kept")
        # A machine that was stopped for its fault shows nothing of it at rest.
        if (
            not entry
            and entries
            and (not frame or (state not in RUNNING and self._board.faults(choice.point)))
        ):
            entry, name = entries[-1], "last running"
        if entry and (dated := stored(self._store, entry, name)):
            return _Shown(dated, entry.setup)
        if not frame:
            return None
        computed = self._computed
        if not computed or computed[0] is not frame:
            computed = self._computed = frame, measured_spectra(frame)
        name = "last measured" if state == "sensor_fault" else "now"
        return _Shown(Dated(name, computed[1]), setup_of(frame), frame)

    def _view(self, choice: Choice, spectra: Spectra) -> View:
        axis = telling_axis(spectra, self._board.faults(choice.point), choice.channel)
        return View(axis, choice.x == "orders", choice.y == "db")


def _with_id(entries: list[Entry], text: str | None) -> Entry | None:
    return next((each for each in entries if str(each.id) == text), None)

"""Today's spectra over earlier ones, with what is accused marked; and waterfalls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeagent.dsp.levels import ENVELOPE_FROM_HZ
from edgeagent.outputs.charts import Chart, Comb, amplitude_unit, channel_note, outline
from edgeagent.outputs.spectra import ACCELERATION, ENVELOPE, SEARCH, VELOCITY, Forcing, Spectra, unpack
from edgeagent.signals import Floats
from edgeagent.states import BEARING, BEARING_FAULTS, GEAR, Fault
from edgeagent.storage.spectra import Entry, SpectraStore, nearest_baseline, nearest_in_time

BASELINE = "baseline"
HARMONICS = 8
RANGE_DB = 100
WATERFALL_ROWS = 24
WATERFALL_LINES = 700
WATERFALL_PEAK_ROWS = 5
"""The highest peak is as tall as this many rows lie apart."""
TIMES = "\N{MULTIPLICATION SIGN}"
SYMBOLS = {
    "outer_race": "BPFO",
    "inner_race": "BPFI",
    "ball": f"2{TIMES}BSF",
    "cage": "FTF",
    "shaft": f"1{TIMES}",
    "vane_pass": "VPF",
    "gear_mesh": "GMF",
    GEAR: "GMF",
    "belt": "belt",
}
TITLES = {
    VELOCITY: "Velocity spectrum",
    ACCELERATION: "Acceleration spectrum",
    ENVELOPE: "Envelope spectrum",
    SEARCH: "Defect search",
}
SEARCH_NOTE = "the envelope in the band that shows most, averaged over this frame and those before it"


class Dated(NamedTuple):
    name: str
    spectra: Spectra
    time_s: float | None = None


class View(NamedTuple):
    axis: int = 0
    in_orders: bool = False
    in_db: bool = False
    """Acceleration always is, and so is a spectrum with an accused band: there, noise matters as tones do."""


def stored(store: SpectraStore, entry: Entry | None, name: str = "") -> Dated | None:
    spectra = entry and store.read(entry, unpack)
    return Dated(name, spectra, entry.time_s) if entry and spectra else None


def reference(store: SpectraStore, entries: list[Entry], setup: str, rpm: float | None) -> Dated | None:
    """The baseline's spectra. A point that has not been sound since spectra were kept has only its first."""
    if baseline := nearest_baseline(entries, setup, rpm):
        return stored(store, baseline, BASELINE)
    return stored(store, nearest_in_time(entries, setup, 0), "first kept")


def telling_kind(faults: Sequence[Fault]) -> str:
    """The spectrum in which the worst fault shows best."""
    if not faults or faults[0].fault in (*BEARING_FAULTS, BEARING):
        return ENVELOPE
    fault = faults[0]
    hz = fault.band_hz[1] if fault.band_hz else fault.frequency_hz
    if hz is None:
        return VELOCITY if fault.region == "low" else ACCELERATION
    return VELOCITY if hz < ENVELOPE_FROM_HZ else ACCELERATION


def telling_axis(spectra: Spectra, faults: Sequence[Fault], chosen: str | None = None) -> int:
    """The `chosen` channel, else the worst fault's own, else where that is largest."""
    for name in (chosen, faults[0].channel if faults else None):
        if name in spectra.channels:
            return spectra.channels.index(name)
    spectrum = spectra.by_kind.get(telling_kind(faults))
    return int(np.square(spectrum.rms).sum(axis=1).argmax()) if spectrum else 0


def spectrum_charts(now: Dated, then: Dated | None, faults: Sequence[Fault], view: View) -> list[Chart]:
    """Most telling first."""
    if then:  # Thinning lifts the noise, so both get the same.
        now, then = (each._replace(spectra=each.spectra.thinned()) for each in (now, then))
    first = telling_kind(faults)
    kinds = sorted((ENVELOPE, SEARCH, VELOCITY, ACCELERATION), key=lambda kind: kind != first)
    charts = [_chart(kind, now, then, faults, view) for kind in kinds if kind in now.spectra.by_kind]
    return [replace(chart, wide=True) for chart in charts]


def waterfall(
    store: SpectraStore, entries: Sequence[Entry], kind: str, faults: Sequence[Fault], view: View
) -> list[Chart]:
    """One chart, of spectra spread evenly over the entries' time; none if there are under two."""
    entries = [each for each in entries if not each.is_baseline and each.setup == entries[-1].setup]
    if len(entries) > WATERFALL_ROWS:
        times_s = np.array([each.time_s for each in entries])
        wanted_s = np.linspace(times_s[0], times_s[-1], WATERFALL_ROWS)
        entries = [entries[n] for n in np.unique(np.abs(times_s - wanted_s[:, None]).argmin(axis=1))]
    rows = [
        row for each in entries if (row := stored(store, each, each.state)) and kind in row.spectra.by_kind
    ]
    if not rows[1:]:
        return []
    newest = rows[-1].spectra
    in_orders = view.in_orders and bool(newest.rpm)
    rows = [row for row in rows if row.spectra.rpm or not in_orders]
    axis, lines = min(view.axis, len(newest.channels) - 1), []
    for row in rows:
        spectrum = row.spectra.by_kind[kind].thinned(WATERFALL_LINES)
        line = outline(row.name, spectrum.hz / _unit_hz(row.spectra, in_orders), spectrum.rms[axis])
        lines.append(replace(line, time_s=row.time_s))
    apart = max(max(line.y) for line in lines) / WATERFALL_PEAK_ROWS or 1.0
    lines = [replace(line, offset=n * apart) for n, line in enumerate(lines)]
    unit = _unit(kind, newest, in_db=False)
    chart = Chart(
        key="waterfall",
        title=f"{kind.capitalize()} waterfall",
        x_label="orders" if in_orders else "Hz",
        y_label=unit,
        lines=lines,
        y_range=(0, 1.03 * max(line.offset + max(apart, *line.y) for line in lines)),
        note=_joined(
            channel_note(newest.channels, axis), f"rows lie {apart:.2g} {unit} apart, newest on top"
        ),
        is_waterfall=True,
        wide=True,
    )
    return [_marked(chart, kind, newest, faults, in_orders)]


def _chart(kind: str, now: Dated, then: Dated | None, faults: Sequence[Fault], view: View) -> Chart:
    spectra = now.spectra
    has_band = kind == VELOCITY and any(
        each.band_hz and each.band_hz[1] < ENVELOPE_FROM_HZ for each in faults
    )
    in_orders = view.in_orders and bool(spectra.rpm)
    in_db = view.in_db or has_band or kind in (ACCELERATION, SEARCH)
    comparable = then and kind in then.spectra.by_kind and (then.spectra.rpm or not in_orders)
    lines = []
    for each in [then, now] if then and comparable else [now]:
        spectrum, rpm = each.spectra.by_kind[kind], each.spectra.rpm
        y = spectrum.rms[min(view.axis, len(spectrum.rms) - 1)]
        y = _decibels(np.maximum(y, 1) if kind == SEARCH else y) if in_db else y
        x = spectrum.hz / _unit_hz(each.spectra, in_orders)
        name = _joined(each.name, f"{rpm:.0f} rpm" if rpm else "")
        lines.append(replace(outline(name, x, y, each is then, peaks_only=True), time_s=each.time_s))
    top = float(np.nanmax(np.concatenate([[-np.inf], *(line.y for line in lines)])))
    # A fixed least height keeps a healthy bearing's noise from filling the chart.
    y_range = (0.0, max(30.0, 1.15 * top)) if kind == SEARCH else None if in_db else (0.0, 1.15 * top or 1.0)
    chart = Chart(
        key=kind,
        title=TITLES[kind],
        x_label="orders" if in_orders else "Hz",
        y_label=_unit(kind, spectra, in_db),
        lines=lines,
        y_range=y_range,
        note=SEARCH_NOTE if kind == SEARCH else channel_note(spectra.channels, view.axis),
    )
    return _marked(chart, kind, spectra, faults, in_orders)


def _decibels(rms: Floats) -> Floats:
    return 20 * np.log10(np.where(rms > rms.max() * 10 ** (-RANGE_DB / 20), rms, np.nan))


def _unit(kind: str, spectra: Spectra, in_db: bool) -> str:
    if kind == SEARCH:
        return "dB over noise"
    unit = amplitude_unit(spectra.calibrated)
    if not spectra.calibrated:
        return f"dB, {unit}" if in_db else unit
    return f"{'dB re 1 ' * in_db}{'mm/s' if kind == VELOCITY else unit} RMS"


def _unit_hz(spectra: Spectra, in_orders: bool) -> float:
    return spectra.rpm / 60 if in_orders and spectra.rpm else 1.0


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _marked(chart: Chart, kind: str, spectra: Spectra, faults: Sequence[Fault], in_orders: bool) -> Chart:
    unit_hz, shaft_hz, top = _unit_hz(spectra, in_orders), (spectra.rpm or 0) / 60, chart.lines[-1].x[-1]

    def comb(fault: str, component: str, hz: float, spacing_hz: float, symbol: str = "") -> Comb:
        harmonics = hz * np.arange(1, HARMONICS + 1)
        sidebands = (harmonics[:, None] + spacing_hz * np.array([-2, -1, 1, 2])).ravel() * bool(spacing_hz)
        shown = [
            [round(x, 4) for x in (each / unit_hz).tolist() if 0 < x <= top]
            for each in (harmonics, sidebands)
        ]
        symbol = symbol or SYMBOLS.get(fault, "tone")
        return Comb(fault=fault, component=component, symbol=symbol, harmonics=shown[0], sidebands=shown[1])

    combs = []
    for fault in faults:
        if hz := fault.order * shaft_hz if fault.order and shaft_hz else fault.frequency_hz:
            spacing_hz = _sideband_order(fault.fault, fault.component, spectra.forcing) * shaft_hz
            symbol = f"{fault.order:.3g}{TIMES}" if fault.order and fault.fault not in SYMBOLS else ""
            combs.append(replace(comb(fault.fault, fault.component, hz, spacing_hz, symbol), accused=True))
    for each in spectra.forcing if shaft_hz else ():
        order, spacing = (
            (each.low + each.high) / 2,
            _sideband_order(each.kind, each.component, spectra.forcing),
        )
        offered = comb(each.kind, each.component, order * shaft_hz, spacing * shaft_hz)
        combs.append(replace(offered, spread=each.high / order - 1))
    # An envelope's frequencies are those of a rhythm, and have nothing to do with the band that rings.
    is_envelope = kind in (ENVELOPE, SEARCH)
    bands = [(low / unit_hz, high / unit_hz) for low, high in filter(None, (each.band_hz for each in faults))]
    return replace(
        chart,
        x_range=(0, top or 1.0),
        combs=[each for each in combs if each.harmonics],
        bands=[] if is_envelope else [(low, min(high, top)) for low, high in bands if low < top],
    )


def _sideband_order(fault: str, component: str, forcing: Sequence[Forcing]) -> float:
    """A flaw on an inner race or a tooth is loaded once a turn, and one on a ball once a turn of the cage."""
    own = {each.kind: each for each in forcing if each.component == component}
    if fault == "ball" and (cage := own.get("cage")):
        return (cage.low + cage.high) / 2
    if fault in ("inner_race", "gear_mesh", GEAR):
        return next((each.shaft_ratio for each in own.values()), 1.0)
    return 0.0

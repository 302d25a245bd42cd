"""The part of `init` that finds a sensor, listens to it, and asks what it does not say itself."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from edgeagent.cli.agent_options import running_state_dirs
from edgeagent.cli.devices import BUILT_IN, KINDS, source_table
from edgeagent.cli.questions import ask
from edgeagent.config.sources import LiveConfig
from edgeagent.errors import InputError, printable

Table = dict[str, Any]

LISTEN_S = 0.5
REMEDIES = {"serial": ("baud", "Its baud rate"), "sound": ("rate_hz", "Its samples a second")}
CALIBRATIONS = {
    "serial": {"units_per_g": "What it prints for 1 g (1 for g, 9.81 for m/s2)"},
    "sound": {
        "sensitivity_mv_per_g": "The sensor's sensitivity in mV/g",
        "full_scale_v": "The peak voltage at which the card clips",
    },
    "mcc172": {"sensitivity_mv_per_g": "The sensor's sensitivity in mV/g"},
}


def ask_for_source(given: str | None) -> Table:
    """A [point.source] table."""
    found = {} if given else _attached()
    for number, (place, facts) in enumerate(found.items(), 1):
        print(printable(f"  {number}  {place}    {facts}"))
    likely = [str(number) for number, facts in enumerate(found.values(), 1) if facts != BUILT_IN]
    question = "Which is the sensor?" if found else "No sensor was found. Name one, as serial:PATH"
    table = ask(question, partial(_table, list(found)), given, likely[0] if len(likely) == 1 else "")
    if table is None:
        raise InputError("no sensor was chosen; plug it in, or pass --source")
    while (calibrated := _listen(table)) is None and table["type"] in REMEDIES:
        key, question = REMEDIES[table["type"]]
        if (value := ask(question, _number)) is None:
            break
        _checked(table := table | {key: value})
    return table if calibrated else _with_calibration(table)


def _attached() -> dict[str, str]:
    from edgeagent.sources.contract import SourceError

    found: dict[str, str] = {}
    for kind, _, find in KINDS:
        with suppress(SourceError):  # Its library is not installed.
            found |= {f"{kind}:{place}": facts for place, facts in find()}
    return found


def _table(found: list[str], text: str) -> Table:
    numbered = {str(number): place for number, place in enumerate(found, 1)}
    table = source_table(numbered.get(text, text))
    if "path" in table:
        # Not resolved: a link in /dev/serial is the name that lasts.
        table["path"] = str(Path(table["path"]).absolute())
    elif table.get("address", "").isdecimal():
        table["address"] = int(table["address"])
    _checked(table)
    return table


def _checked(table: Table) -> LiveConfig:
    try:
        return msgspec.convert(table, LiveConfig, dec_hook=lambda _, path: Path(path))
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "")) from None


def _number(text: str) -> float:
    with suppress(ValueError):
        if 0 < (number := float(text.replace(",", "."))) <= 1e9:
            return int(number) if number.is_integer() else number
    raise InputError(f"{text[:40]!r} is not a number above 0")


def _listen(table: Table) -> bool | None:
    """Whether its samples are in g, or None if there are none."""
    from edgeagent.daemon.checkup.capture import take_capture

    capture = take_capture(_checked(table), LISTEN_S, running_state_dirs())
    if not capture.blocks:
        print(printable(f"It cannot be read: {capture.failure}"))
        return None
    info = capture.blocks[-1].info
    channels = f"channel{'s' * (len(info.channels) > 1)} {', '.join(info.channels)}"
    print(printable(f"It sends {channels} at {info.rate_hz:g} samples a second."))
    return info.calibrated


def _with_calibration(table: Table) -> Table:
    calibration: Table = {}
    for key, question in CALIBRATIONS[table["type"]].items():
        if (value := ask(question, _number)) is None:
            print("Without that, changes and faults are found, but there are no levels in g or mm/s.")
            return table
        calibration[key] = [value] if key == "sensitivity_mv_per_g" else value
    return table | calibration

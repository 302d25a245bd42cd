"""edgeagent devices: list attached sensors, under the names that `record` and a config take."""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgeagent.errors import InputError, printable

Found = Iterator[tuple[str, str]]
"""Where each device is, and what it is."""

BUILT_IN = "built-in port"
PLACE_KEYS = {"serial": "path", "sound": "name", "mcc172": "address"}
"""For each kind of sensor, the key of [point.source] that takes the PLACE of KIND:PLACE."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "No serial port is opened, since that would reset an Arduino."


def source_table(text: str) -> dict[str, Any]:
    """The start of a [point.source] table, from KIND:PLACE."""
    kind, _, place = text.partition(":")
    if kind not in PLACE_KEYS or not place:
        raise InputError(f"a sensor is serial:PATH, sound:NAME or mcc172:ADDRESS, not {text[:80]!r}")
    return {"type": kind, PLACE_KEYS[kind]: place}


def _serial_ports() -> Found:
    from edgeagent.sources.port_names import attached_ports, stable_name
    from edgeagent.sources.serial_port import BY_ID

    for port in attached_ports():
        yield str(stable_name(Path(port.device), BY_ID)), port.product or BUILT_IN


def _sound_cards() -> Found:
    from edgeagent.sources.sound import list_cards
    from edgeagent.sources.sound_capture import short_name

    cards = list_cards()
    names = [short_name(card["name"]) for card in cards]
    for name, card in zip(names, cards, strict=True):
        facts = f"{card['max_input_channels']} input(s), {card['default_samplerate']:g} Hz by default"
        yield name if names.count(name) == 1 else card["name"], facts


def _hats() -> Found:
    from edgeagent.sources.mcc172 import list_addresses

    for address in list_addresses():
        yield str(address), "2 IEPE inputs"


KINDS = (
    ("serial", "Serial ports", _serial_ports),
    ("sound", "Sound cards (one that is in use may be missing)", _sound_cards),
    ("mcc172", "MCC 172 HATs", _hats),
)
"""Each with its title, and what finds its devices or raises SourceError."""


def run(args: argparse.Namespace) -> int:
    from edgeagent.sources.contract import SourceError

    for kind, title, find in KINDS:
        try:
            lines = [f"{shlex.quote(f'{kind}:{place}')}    {facts}" for place, facts in find()] or ["none"]
        except SourceError as error:
            lines = [str(error)]
        print(title, *map(printable, lines), sep="\n  ")
    return 0

import argparse
import csv
import sys

from edgeagent.cli.agent_options import state_dir_of
from edgeagent.cli.service_config import add_config_option
from edgeagent.config.load import load_config
from edgeagent.errors import InputError, printable

HEADINGS = ("address", "reference", "machine", "point", "name", "type", "unit", "meaning")
FIRST_REFERENCE = 300_001
"""Input register 0, as PLC software writes it."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config)
    if config.modbus is None:
        raise InputError(f"{args.config} has no [modbus] table")

    from edgeagent.outputs.modbus.addresses import address_file, assign, load_blocks
    from edgeagent.outputs.modbus.registers import REGISTERS

    stored = load_blocks(address_file(state_dir_of(args.config)))
    sources = {point.name: point.source_identity() for point in config.points}
    blocks = assign(stored, sources, config.modbus.addresses)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(HEADINGS)
    for point in sorted(config.points, key=lambda point: blocks[point.name].address):
        names = _as_text(point.machine or config.device), _as_text(point.name)
        for each in REGISTERS:
            address = blocks[point.name].address + each.offset
            kind = "float32" if each.is_float else "uint16"
            writer.writerow(
                (address, FIRST_REFERENCE + address, *names, each.name, kind, each.unit, each.meaning)
            )
    return 0


def _as_text(name: str) -> str:
    """A spreadsheet would run these as formulas."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name

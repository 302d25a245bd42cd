"""The Modbus output. Registers are worked out as they are read, so that none can outlast its point's news."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edgeagent.config.plant import REGISTERS_PER_POINT, ModbusConfig
from edgeagent.outputs.contract import Context, Output, Status
from edgeagent.outputs.last_heard import LastHeard
from edgeagent.outputs.messages import HealthMessage, Message
from edgeagent.outputs.modbus.addresses import RegisterBlocks, address_file, assign, load_blocks
from edgeagent.outputs.modbus.registers import PointValues, block
from edgeagent.outputs.modbus.server import Server
from edgeagent.outputs.state_file import DamagedFileError
from edgeagent.storage.claims import Sources

_UNHEARD = LastHeard(), 0


class ModbusOutput(Output):
    """It listens from `start`, which is tried again: at boot the host's address may not be up yet."""

    name = "Modbus"

    def __init__(self, config: ModbusConfig, sources: Sources, state_dir: Path | None) -> None:
        self._config, self._sources = config, sources
        self._file = address_file(state_dir)
        self._blocks: RegisterBlocks = {}
        self._heard: dict[int, tuple[LastHeard, int]] = {}
        """By address, with the number of messages so far."""
        self._server: Server | None = None
        with suppress(DamagedFileError):  # `start` reports it, and the machines are watched meanwhile.
            self._assign()

    def start(self) -> None:
        self._assign()
        self._file.save(self._blocks)
        size = max(each.address for each in self._blocks.values()) + REGISTERS_PER_POINT
        self._server = Server(self._config.host, self._config.port, size, self._read)

    def publish(self, message: Message) -> None:
        if isinstance(message, HealthMessage):
            self._file.save(self._blocks)  # In case the disk was full.
        elif message.point in self._sources:
            address = self._blocks[message.point].address
            last, count = self._heard.get(address, _UNHEARD)
            self._heard[address] = last.after(message), count + 1

    def status(self) -> Status:
        return Status(problems=self._file.problems())

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _assign(self) -> None:
        self._blocks = assign(load_blocks(self._file), self._sources, self._config.addresses)

    def _read(self, address: int, count: int) -> list[int]:
        offset, words = address % REGISTERS_PER_POINT, []
        for first in range(address - offset, address + count, REGISTERS_PER_POINT):
            last, message_count = self._heard.get(first, _UNHEARD)
            words += block(PointValues(last.summary(), message_count))
        return words[offset : offset + count]


def open_outputs(context: Context) -> Iterator[Output]:
    if config := context.config.modbus:
        known = context.folder.record.sources if context.folder else {}
        sources = {name: known.get(name) for name in context.points}
        yield ModbusOutput(config, sources, context.state_dir)

"""A pymodbus server in a thread, which answers reads of registers and refuses all else."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edgeagent.outputs.tcp_port import listen

READ_FUNCTIONS = (3, 4)
"""Holding registers mirror the input registers, since some PLCs and gateways can read only those."""
ANY_UNIT = 0
MAX_CONNECTIONS = 32
IDLE_TIMEOUT_S = 300.0
"""A PLC that loses power never closes its connection."""
ANSWER_DELAY_S = 0.005
"""Some masters ask again at once, and the server shares the GIL with acquisition."""
MAX_UNSENT_BYTES = 65_536


class Server:
    """It listens once it is made. `read(address, count)` is called in the server's thread."""

    def __init__(self, host: str, port: int, size: int, read: Callable[[int, int], list[int]]) -> None:
        # It logs every malformed request, which would let any client fill the journal.
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
        listen(host, port).close()  # pymodbus keeps the cause of a failure to itself.
        self._read = read
        registers = SimData(0, count=size, values=0, datatype=DataType.REGISTERS)
        device = SimDevice(ANY_UNIT, registers, action=self._on_request)
        listening: Future[Callable[[], object]] = Future()
        serving = self._serve(device, (host, port), listening)
        self._thread = threading.Thread(target=asyncio.run, args=(serving,), name="modbus", daemon=True)
        self._thread.start()
        self._stop = listening.result()

    def close(self) -> None:
        self._stop()
        self._thread.join()

    async def _serve(
        self, device: SimDevice, address: tuple[str, int], listening: Future[Callable[[], object]]
    ) -> None:
        loop, closing = asyncio.get_running_loop(), asyncio.Event()
        try:
            server = self._server = ModbusTcpServer(
                device, address=address, max_connections=MAX_CONNECTIONS, max_silence=IDLE_TIMEOUT_S
            )
            await server.serve_forever(background=True)
        except Exception as error:
            listening.set_exception(error)
            return
        listening.set_result(lambda: loop.call_soon_threadsafe(closing.set))
        await closing.wait()
        await server.shutdown()

    async def _on_request(
        self, function: int, _first: int, address: int, count: int, registers: list[int], _written: Any
    ) -> ExcCodes | None:
        await asyncio.sleep(ANSWER_DELAY_S)
        self._drop_clients_that_do_not_read()
        if function not in READ_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        registers[address : address + count] = self._read(address, count)
        return None

    def _drop_clients_that_do_not_read(self) -> None:
        """pymodbus would keep their answers without limit."""
        for connection in list(self._server.active_connections.values()):
            link = connection.transport
            if isinstance(link, asyncio.WriteTransport) and link.get_write_buffer_size() > MAX_UNSENT_BYTES:
                link.abort()

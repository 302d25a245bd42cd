"""The live page as an output. It listens from its construction until it is closed."""

from collections.abc import Iterator

from edgeagent.config.viewing import WebConfig
from edgeagent.outputs.contract import Context, Controls, Output
from edgeagent.outputs.messages import HealthMessage, Message
from edgeagent.outputs.spectra_keeper import SpectraKeeper
from edgeagent.outputs.tcp_port import listen
from edgeagent.outputs.web.access import Access
from edgeagent.outputs.web.app import App
from edgeagent.outputs.web.board import Board
from edgeagent.outputs.web.server import Server
from edgeagent.outputs.web.signal_views import SignalViews
from edgeagent.storage.spectra import SpectraStore
from edgeagent.storage.state_folder import StateFolder

MEMORY_SPECTRA_MB = 10.0


class WebOutput(Output):
    name = "web"

    def __init__(
        self,
        config: WebConfig,
        device: str,
        points: list[str],
        controls: Controls,
        folder: StateFolder | None,
    ) -> None:
        history, waveforms = (folder.history, folder.waveforms) if folder else (None, None)
        self._board = Board(device, points, controls, history, waveforms)
        # With no folder there is no history output, so the page keeps spectra for itself.
        self._spectra = folder.spectra if folder else SpectraStore(None, MEMORY_SPECTRA_MB)
        self._keeper = None if folder else SpectraKeeper(self._spectra, controls)
        app = App(
            Access(config), self._board, SignalViews(self._board, controls, self._spectra), controls, folder
        )
        listener = listen(config.host, config.port, "the page")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(config.host, config.host)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        self._server = Server(app, listener)

    def publish(self, message: Message) -> None:
        self._board.publish(message)
        if self._keeper and not isinstance(message, HealthMessage):
            self._keeper.publish(message)

    def close(self) -> None:
        self._server.close()
        if self._keeper:
            self._spectra.close()


def open_outputs(context: Context) -> Iterator[Output]:
    if web := context.config.web:
        yield WebOutput(web, context.config.device, [*context.points], context.controls, context.folder)

"""Connecting to a broker again and again, with a pause that grows while it fails."""

import logging
import threading
import time
from collections.abc import Callable

from edgeagent.errors import InputError
from edgeagent.outputs.mqtt.client import MAX_RETRY_S
from edgeagent.outputs.mqtt.connection import BrokerError
from edgeagent.problems import Problems

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25


def keep_connected(
    connect_and_serve: Callable[[bool], None],
    leaving: threading.Event,
    problems: Problems,
    is_urgent: Callable[[], bool] = lambda: False,
) -> None:
    """`connect_and_serve` is told whether an attempt came before. A failure is the problem `link`."""
    retry_s, after_outage = FIRST_RETRY_S, False
    while not leaving.is_set():
        started_s = time.monotonic()
        try:
            connect_and_serve(after_outage)
        except (BrokerError, InputError) as error:
            problems.report("link", str(error))
        except Exception:
            log.exception("the connection to the broker failed")
        if time.monotonic() - started_s > MAX_RETRY_S or is_urgent():
            retry_s = FIRST_RETRY_S
        leaving.wait(retry_s)
        retry_s, after_outage = min(2 * retry_s, MAX_RETRY_S), True

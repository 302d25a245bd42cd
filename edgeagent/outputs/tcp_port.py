"""Opening a port to listen on, with errors in a user's words."""

import errno
import socket

from edgeagent.errors import InputError


def listen(host: str, port: int, who: str = "") -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        if getattr(error, "errno", None) == errno.EACCES:
            cause += "; use a port from 1024 up, or grant CAP_NET_BIND_SERVICE"
        raise InputError(f"{who} cannot listen on {host}, port {port}: {cause}".lstrip()) from None

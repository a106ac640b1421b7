"""Addresses at which the processes of one machine meet."""

import secrets
import socket
import sys


def new_address() -> str | None:
    """For multiprocessing's Listener, which chooses one for None."""
    # An abstract address needs no directory and leaves no file.
    return f"\0ringstep-{secrets.token_hex(16)}" if sys.platform == "linux" else None


def listening_socket() -> socket.socket:
    """One whose `accept` can have a time limit, unlike a Listener's."""
    if (address := new_address()) is None:
        return socket.create_server(("127.0.0.1", 0))
    listener = socket.socket(socket.AddressFamily["AF_UNIX"])
    listener.bind(address)
    listener.listen()
    return listener


def address_of(listener: socket.socket) -> str | tuple[str, int]:
    """For multiprocessing's Client."""
    address = listener.getsockname()
    return address.decode() if isinstance(address, bytes) else address

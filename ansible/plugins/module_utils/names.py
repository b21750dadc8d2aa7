"""What other exporters' alerts may call this node."""

from __future__ import annotations

import contextlib
import fcntl
import re
import socket
from collections.abc import Iterator

from .programs import attempt

_SIOCGIFADDR = 0x8915  # netdevice(7)
# Every node has the same addresses on these.
_LOCAL = re.compile(r"lo$|docker|br-|podman|cni|virbr|lxcbr|lxdbr|kube-|nodelocal")


def of_this_node() -> list[str]:
    """Its host name and its short one come first."""
    name = socket.gethostname()
    full = attempt("hostname", "--fqdn", seconds=5).stdout.split()
    return [name, name.partition(".")[0], *(each for each in full if each.startswith(f"{name}.")), *_addresses()]


def _addresses() -> Iterator[str]:
    """The first IPv4 address of each interface. A later one may float between nodes."""
    with socket.socket() as probe:
        for interface in (name for _, name in socket.if_nameindex() if not _LOCAL.match(name)):
            with contextlib.suppress(OSError, UnicodeError):
                yield socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, interface.encode().ljust(40, b"\0"))[20:24])

"""Registries and container engines, through skopeo's proxy, which streams single layers and stores none.

https://github.com/containers/skopeo/blob/main/docs-experimental/skopeo-experimental-image-proxy.1.md
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import select
import socket
import subprocess
from collections.abc import Iterator
from typing import Any, TypeVar

from cudafloor.image.sources.documents import (
    MAX_DOCUMENT_BYTES,
    ImageConfig,
    Layer,
    Manifest,
    NoSuchPlatform,
    layers_of,
    parse,
)
from cudafloor.image.sources.source import ImageAccess, ImageSource, Read
from cudafloor.image.streams import CHUNK_BYTES, filled
from cudafloor.inputs.errors import InputError

_T = TypeVar("_T")
REGISTRY, DAEMON, STORAGE = "docker://", "docker-daemon:", "containers-storage:"
_PROTOCOL = re.compile(r"0\.2\.([3-9]|\d{2,})")
_MAX_MESSAGE_BYTES = 32 << 10
_NO_SUCH_PLATFORM = r"no image found in (manifest list|image index)"
_HINTS = {
    r"unauthorized|authentication required|invalid username|denied: |access .* denied": (
        "the registry refused the login; log in with skopeo or docker, or give --registry.auth-file"
    ),
    r"x509: ": "the registry's certificate is not trusted; give its CA with --registry.cert-dir",
    r"HTTP response to HTTPS client": "the registry has no TLS; --registry.insecure allows that",
    _NO_SUCH_PLATFORM: "it has no image for this platform; choose one with --platform",
    r"corrupted blob": "it does not match its digest",
    r"\bEOF\b|connection reset": "the download was interrupted",
}


@contextlib.contextmanager
def image(reference: str, access: ImageAccess, scratch: str) -> Iterator[ImageSource]:
    with _started(reference, access, scratch) as proxy:
        if not _PROTOCOL.fullmatch(version := str(proxy.call("Initialize"))):
            raise InputError(f"this skopeo speaks version {version[:20]} of its protocol; 0.2.3 to 0.2.x is needed")
        handle = proxy.call("OpenImage", reference)
        layers = layers_of(proxy.document("GetManifest", handle, Manifest, "its manifest"))
        config = proxy.document("GetFullConfig", handle, ImageConfig, "its config")
        if reference.startswith(STORAGE):
            # Its manifest still names the compressed layers that were pulled, which it has not kept.
            layers = [Layer(digest, None, is_diff_id=True) for digest in config.rootfs.diff_ids or ()]
        yield ImageSource(config, layers, lambda layer: proxy.stream("GetBlob", handle, layer.digest, layer.size or 0))


class _Proxy:
    def __init__(self, channel: socket.socket, log: str) -> None:
        self._channel = channel
        self._log = log

    def call(self, method: str, *arguments: object) -> Any:
        self._send(method, *arguments)
        return self._receive()[0].get("value")

    def document(self, method: str, handle: int, kind: type[_T], what: str) -> _T:
        with self.stream(method, handle) as read:
            return parse(filled(read, MAX_DOCUMENT_BYTES + 1), kind, what)

    @contextlib.contextmanager
    def stream(self, method: str, *arguments: object) -> Iterator[Read]:
        has_ended, waiting = False, select.poll()

        def read(length: int) -> bytes:
            nonlocal has_ended
            timeout = self._channel.gettimeout()
            if not waiting.poll(timeout and timeout * 1000):
                raise self._stalled()
            data = os.read(pipe, length)
            if not data and not has_ended:
                has_ended = True
                self._receive(tolerated="expected 0 bytes in blob")  # we send 0 for a size that is not known
            return data

        self._send(method, *arguments)
        reply, (pipe,) = self._receive()
        try:
            waiting.register(pipe, select.POLLIN)
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
            # Sent at once: only this makes skopeo close the pipe, even after an interrupted download.
            self._send("FinishPipe", reply["pipeid"])
            yield read
        finally:
            os.close(pipe)

    def _send(self, method: str, *arguments: object) -> None:
        with contextlib.suppress(ConnectionError):  # the missing reply reports the failure
            self._channel.send(json.dumps({"method": method, "args": arguments}).encode())

    def _receive(self, tolerated: str = "\0") -> tuple[dict[str, Any], list[int]]:
        try:
            message, descriptors, _, _ = socket.recv_fds(self._channel, _MAX_MESSAGE_BYTES, 1)
        except TimeoutError:
            raise self._stalled() from None
        except ConnectionError:
            message = b""
        if not message:
            with open(self._log, errors="replace") as log:
                last = log.read(_MAX_MESSAGE_BYTES).strip().rpartition("\n")[2]
            raise InputError(f"skopeo, which must be 1.6 or newer, has stopped: {last or 'it gave no reason'}")
        try:
            reply = json.loads(message)
        except ValueError as error:  # a registry's own complaint can be longer than a message
            raise InputError(f"skopeo's answer is cut short: {message[:300].decode(errors='replace')}") from error
        if not reply["success"] and tolerated not in reply["error"]:
            kind = NoSuchPlatform if re.search(_NO_SUCH_PLATFORM, reply["error"]) else InputError
            raise kind(_explained(reply["error"]))
        return reply, descriptors

    def _stalled(self) -> InputError:
        return InputError(f"the registry sent nothing for {self._channel.gettimeout():g} s (--registry.timeout)")


@contextlib.contextmanager
def _started(reference: str, access: ImageAccess, scratch: str) -> Iterator[_Proxy]:
    environment = {**os.environ, "TMPDIR": scratch}
    if not reference.startswith(STORAGE):  # which is found through that variable
        environment["XDG_DATA_HOME"] = scratch  # where skopeo notes which blobs it has seen
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    # An engine is silent for as long as it takes to export the image.
    ours.settimeout(access.timeout if reference.startswith(REGISTRY) else None)
    with ours:
        with theirs, open(os.path.join(scratch, "skopeo.log"), "wb") as log:
            try:
                command = list(_command(reference, access, scratch))
                process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=log, stderr=log, env=environment)
            except FileNotFoundError as error:
                raise InputError("this needs skopeo, which is not on PATH; oci: and docker-archive: do not") from error
        try:
            yield _Proxy(ours, log.name)
            ours.close()  # it then releases the engine's store, and exits
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
        finally:
            process.kill()
            process.wait()


def _command(reference: str, access: ImageAccess, scratch: str) -> Iterator[str]:
    yield from ("skopeo", f"--tmpdir={scratch}")
    if access.platform or access.architecture:
        platform = access.wanted
        yield from (f"--override-os={platform.os}", f"--override-arch={platform.architecture}")
        yield f"--override-variant={platform.variant}"
    yield "experimental-image-proxy"
    daemon = os.environ.get("DOCKER_HOST") if reference.startswith(DAEMON) else None
    flags = {"authfile": access.auth_file, "cert-dir": access.cert_dir, "daemon-host": daemon}
    yield from (f"--{flag}={value}" for flag, value in flags.items() if value)
    if access.insecure:
        yield "--tls-verify=false"


def _explained(complaint: str) -> str:
    complaint = " ".join(complaint.split())
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, complaint)), None)
    return f"{hint} (skopeo: {complaint})" if hint else f"skopeo: {complaint}"

"""Files that a process names on its command line. Anyone can start a process, so only its owner's files are trusted."""

from __future__ import annotations

from cudafloor.bundle.errors import Unreadable
from cudafloor.bundle.files.disk import DiskNode
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Kind

_MAX_BYTES = 8 << 20
_MAX_USER_BYTES = 256 << 10


class OwnedFiles:
    """The files of one user, below one root."""

    def __init__(self, root: str, owner: int) -> None:
        self._root = root
        self.owner = owner

    def read(self, path: str, since: float = 0.0) -> bytes | None:
        """None also for one that was last written before `since`."""
        try:
            found = Index(DiskNode.root(self._root)).find(path)
            node = found.node if found else None
            if not isinstance(node, DiskNode) or node.kind is not Kind.FILE:
                return None
            if node.modified < since or self.owner not in (0, node.owner):
                return None
            with node.open() as blob:
                return blob.head(_MAX_USER_BYTES if self.owner else _MAX_BYTES)
        except (OSError, Unreadable):
            return None

    def owns_directory(self, path: str) -> bool:
        try:
            found = Index(DiskNode.root(self._root)).find(path)
        except OSError:
            return False
        return bool(found and isinstance(found.node, DiskNode) and found.node.owner == self.owner)

    def number(self, path: str, since: float = 0.0) -> int | None:
        text = (self.read(path, since) or b"").strip()
        return int(text) if text.isdigit() and len(text) < 10 else None

"""A wheel as a root: its top is a site-packages folder."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterator

from cudafloor.bundle.errors import LimitHit, Unreadable
from cudafloor.bundle.files.node import Blob, Kind

_MAX_MEMBER_BYTES = 8 << 30


class WheelNode:
    device = 0
    identity = None

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo | None = None) -> None:
        self._archive = archive
        self._member = member
        self._children: dict[str, WheelNode] = {}
        self.kind = Kind.FILE if member else Kind.FOLDER
        self.size = member.file_size if member else 0

    @classmethod
    def root(cls, archive: zipfile.ZipFile) -> WheelNode:
        top = cls(archive)
        for member in archive.infolist():
            *folders, name = member.filename.split("/")
            node = top
            for folder in folders:
                node = node._children.setdefault(folder, cls(archive))
            if name:
                node._children[name] = cls(archive, member)
        return top

    def child(self, name: str) -> WheelNode | None:
        return self._children.get(name)

    def names(self) -> Iterator[str]:
        return iter(self._children)

    def target(self) -> str:
        raise OSError("a wheel holds no links")

    @contextlib.contextmanager
    def open(self) -> Iterator[Blob]:
        # ELF files are read back to front, which a compressed stream cannot do.
        assert self._member
        if self.size > _MAX_MEMBER_BYTES:
            raise LimitHit("file_size", f"a file in the wheel is larger than {_MAX_MEMBER_BYTES >> 30} GiB")
        with tempfile.TemporaryFile() as copy:
            try:
                with self._archive.open(self._member) as source:
                    shutil.copyfileobj(source, copy, 1 << 20)
            except OSError:
                raise
            except Exception as error:  # each compression has an error of its own, and zipfile has many
                raise Unreadable("the wheel is damaged") from error
            copy.flush()
            yield Blob(copy.fileno(), self.size)

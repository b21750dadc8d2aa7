"""Notes the files that decide what is installed, and that cannot be parsed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Blob
from cudafloor.facts.workload import UnreadKind

_F = TypeVar("_F")


def note_if_damaged(index: Index, path: str, parser: Callable[[Blob], _F]) -> _F | None:
    """Return the file's facts, or None if it is absent or damaged. The parser itself must never return None."""
    facts = index.facts(path, parser)
    if facts is None and index.file(path):
        index.note_unread(UnreadKind.DAMAGED, path)
    return facts

"""The libraries of a site directory that no RECORD lists.

A RECORD that was cut between two rows can look whole, so the records are compared with what is on disk. That takes only
a few listings: a cut leaves out whole entries of the site directory, and whatever sorts after the last row.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Iterator, Mapping

from cudafloor.bundle.environment.library_search import LIBRARY, libraries_of_import
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.parsers.metadata import WheelRecord, top_level_names, wheel_record
from cudafloor.knowledge.tables.packages import normalized


class SiteRecords:
    """The records of all the distributions in one site directory."""

    def __init__(self, index: Index, site: str, names: Mapping[str, str]) -> None:
        """`names` has each distribution's name, by its .dist-info or the like."""
        self._index, self._site, self._names = index, site, names
        records = {entry: index.facts(f"{site}/{entry}/RECORD", wheel_record) for entry in names}
        self._records = {entry: record for entry, record in records.items() if record}
        self._listers: dict[str, set[str]] = collections.defaultdict(set)
        for entry, record in self._records.items():
            for top in record.tops:
                self._listers[top].add(names[entry])

    def unlisted(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """Yield the names and paths of unlisted libraries, with the name of the distribution or import they are in."""
        for entry, record in self._records.items():
            for top in self._listed_in_part(record):
                yield self._names[entry], self._libraries(top)
        for top in self._index.names(self._site) if self._names else ():
            if top not in self._listers and self._is_importable(top):
                name = normalized(top.partition(".")[0]).strip("-")
                if name not in self._scanned_by_name:
                    yield name, self._libraries(top)

    def _libraries(self, top: str) -> list[tuple[str, str]]:
        return [each for each in libraries_of_import(self._index, self._site, top) if each[0] not in self._listed]

    @functools.cached_property
    def _listed(self) -> set[str]:
        return {name for record in self._records.values() for name in record.sizes}

    @functools.cached_property
    def _scanned_by_name(self) -> set[str]:
        """The directories in which a distribution without a RECORD is looked for anyway."""
        scanned: set[str] = set()
        for entry in self._names.keys() - self._records.keys():
            stated = self._index.facts(f"{self._site}/{entry}/top_level.txt", top_level_names) or ()
            scanned.update((self._names[entry], *map(normalized, stated)))
        return scanned

    def _is_importable(self, top: str) -> bool:
        """`pip install --target` may share a directory with an application's other files."""
        if not top.partition(".")[0].isidentifier() or top == "__pycache__":
            return False
        if "." in top:
            return top.endswith(".libs") or bool(LIBRARY.fullmatch(top))
        return self._site.endswith("-packages") or bool(self._index.file(f"{self._site}/{top}/__init__.py"))

    def _listed_in_part(self, record: WheelRecord) -> Iterable[str]:
        """A namespace that several distributions share is left out, since it always has other files."""
        top, *below = record.last_path.split("/")
        own = [each for each in record.tops if len(self._listers[each]) == 1 and each.isidentifier()]
        if record.is_garbled or not record.is_finished:
            return own
        return [top] if top in own and self._goes_on_after(top, below) else []

    def _goes_on_after(self, top: str, below: list[str]) -> bool:
        directory = f"{self._site}/{top}"
        for part in below:
            others = (name for name in self._index.names(directory) if name not in (part, "__pycache__"))
            if any(f"{name}/" > part for name in others):
                return True
            directory += f"/{part}"
        return False

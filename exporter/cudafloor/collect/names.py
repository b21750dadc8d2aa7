"""The entries by name. A container keeps its entry when it is renamed, and when another one takes its name."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from cudafloor.collect.entry import WorkloadEntry
from cudafloor.workloads.model.sighting import Sighting

_GRACE_SECONDS = 3.0
"""Usually the earlier holder of a name has just died, and the report of its end is on its way."""


class Name(NamedTuple):
    """What an entry is listed under."""

    runtime: str
    name: str

    @classmethod
    def of(cls, sighting: Sighting) -> Name:
        return cls(sighting.identity.runtime, sighting.identity.name)


class Aside(NamedTuple):
    """A live container whose name a newer one has."""

    entry: WorkloadEntry
    listed_from: float


class Names:
    """Holds the entries. Times are in seconds since boot."""

    def __init__(self) -> None:
        self.holders: dict[Name, WorkloadEntry] = {}
        self.aside: dict[str, Aside] = {}
        """By the container's id."""
        self._names: dict[str, Name] = {}
        """Those of the live containers among the holders, by their ids."""

    def entries(self) -> list[WorkloadEntry]:
        return [*self.holders.values(), *(each.entry for each in self.aside.values())]

    def listed(self, now: float) -> Iterator[tuple[Name, WorkloadEntry]]:
        yield from self.holders.items()
        for container_id, (entry, listed_from) in self.aside.items():
            runtime, name = Name.of(entry.sighting)
            if now >= listed_from:
                yield Name(runtime, f"{name}#{container_id[:12]}"), entry

    def put(self, entry: WorkloadEntry) -> WorkloadEntry | None:
        """Give the entry its name. Returns the other entry that had that name, if there was one."""
        name, container_id = Name.of(entry.sighting), entry.sighting.container_id
        replaced = self.holders.get(name)
        self.holders[name] = entry
        if container_id and entry.sighting.ending:
            self._names.pop(container_id, None)
        elif container_id:
            self._names[container_id] = name
        return None if replaced is entry else replaced

    def take_moved(self, sighting: Sighting) -> WorkloadEntry | None:
        """Remove and return the entry of that container, if it is not under the name that the sighting has."""
        container_id = sighting.container_id or ""
        if container_id in self.aside:
            is_current = sighting.started >= self.aside[container_id].entry.sighting.started
            return self.aside.pop(container_id).entry if is_current else None
        name = self._names.get(container_id)
        if name is None or name == Name.of(sighting) or sighting.started < self.holders[name].sighting.started:
            return None
        del self._names[container_id]
        return self.holders.pop(name)

    def live_rival(self, sighting: Sighting) -> WorkloadEntry | None:
        """Return the entry of another live container that has the sighting's name."""
        holder = self.holders.get(Name.of(sighting))
        if holder and not holder.sighting.ending and holder.sighting.container_id != sighting.container_id:
            return holder if holder.sighting.container_id else None
        return None

    def set_aside(self, entry: WorkloadEntry, since: float) -> None:
        """The failures stay with the name."""
        own = dataclasses.replace(entry, failures=[], last_failure=None, listed=None)
        container_id = entry.sighting.container_id or ""
        self._names.pop(container_id, None)
        self.aside[container_id] = Aside(own, since + _GRACE_SECONDS)

    def restore(self) -> None:
        """Give each container that was set aside its name again, if that is free."""
        for container_id, (entry, _) in list(self.aside.items()):
            if Name.of(entry.sighting) not in self.holders:
                del self.aside[container_id]
                entry.listed = None
                self.put(entry)

"""Writes and reads the `cudafloor_card_*` series, which hold the facts of a card that judging needs.

A host or a bundle is stored as compressed JSON, in chunks under its hash. What distinguishes otherwise identical nodes
or containers (UUIDs, names) is left out, so a fleet has few distinct hashes. Every label starts with `card_`, so that
no target label replaces it. The data is in lower-case base32, since Azure does not keep the case of a label's value.
"""

from __future__ import annotations

import base64
import collections
import hashlib
import json
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.structs import replace

from cudafloor.checks.finding import Gap
from cudafloor.checks.path.devices import has_only_empty_mig_gpus
from cudafloor.checks.situation import given_gpus
from cudafloor.facts.as_json import compact_json, workload_from
from cudafloor.facts.host import Gpu, Host
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.workload import Workload
from cudafloor.inputs.reading import convert
from cudafloor.inputs.text import printable
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.metrics.catalogue import Metric

if TYPE_CHECKING:  # a reader has no use for prometheus_client, which is slow to import
    from cudafloor.metrics.series import Series

FORMAT = 2
"""Raise it when an older reader would misjudge the series, and keep reading the formats before it."""
FORMAT_LABEL, HASH_LABEL, NAME_LABEL, IMAGE_LABEL = "card_format", "card_hash", "card_workload", "card_image"
GROUPED_LABEL = "card_grouped"
"""On each workload that a group counts. Format 1 has no groups."""
_BASE64_START = "eJ"
"""How zlib's header begins in format 1."""
# Kubernetes ends a pod's name with five random characters (k8s.io/apimachinery/pkg/util/rand), and cuts the rest at 58.
_RANDOM = "[bcdfghjklmnpqrstvwxz24-9]"
_OF_ONE_RUN = re.compile(rf"(-|(?<=/[^/]{{58}})){_RANDOM}{{5}}(?=/[^/]*$)|\.[0-9a-z]{{25}}$")  # or a Swarm task's id
_OF_ONE_JOB = re.compile(rf"-({_RANDOM}{{6,10}}|\d+)(?=/[^/]*$)")
"""A template's hash, or a CronJob's time."""
_CHUNK_BYTES = 880
_MAX_JSON_BYTES = 16 << 20
_T = TypeVar("_T", NodeFacts, Workload)
_LABELS = Metric.CARD_GROUP.labels


class Incomplete(Exception):
    """The series do not make a card. The message says why."""


class StoredHost(NamedTuple):
    format: str
    hash: str
    workloads: int

    @classmethod
    def read(cls, labels: Mapping[str, str], value: float) -> StoredHost:
        return cls(labels.get(FORMAT_LABEL, ""), labels.get(HASH_LABEL, ""), int(value))

    @property
    def listed_gaps(self) -> tuple[Gap, ...]:
        """What an exporter of an earlier format cannot show. These are listed, and never decide a status."""
        links = (Link.PACKAGE, Link.LIBCUDA, Link.KERNEL_MODULE, Link.CPU) if self.format != str(FORMAT) else ()
        return tuple(Gap.of(link, GapCause.EXPORTER_TOO_OLD) for link in links)


class StoredWorkload(NamedTuple):
    """In the order of its labels."""

    runtime: str
    name: str
    image: str
    hash: str
    owner: str = ""

    @classmethod
    def read(cls, labels: Mapping[str, str]) -> StoredWorkload:
        runtime, name, image, key, owner = [labels.get(name, "") for name in _LABELS]
        if not owner and runtime == "kubernetes" and "/" in name:  # format 1 has no owners
            owner = name.partition("/")[0]
        return cls(runtime, name, image, key, owner)

    @property
    def group(self) -> StoredWorkload:
        """What it shares with its replicas and its later runs. Its name stays only if that is all it has."""
        name = "" if self.image or self.runtime == "slurm" else self.name
        return StoredWorkload(self.runtime, name, self.image, self.hash, self.owner)

    @property
    def can_move(self) -> bool:
        """Whether a scheduler may start it on another node next time."""
        return self.runtime in ("kubernetes", "slurm")

    def image_of(self, bundle: Workload) -> str:
        """The name that waivers and baselines use for it. A job's name is its id, which no later job shares."""
        return printable(self.image or (self.runtime == "slurm" and bundle.bundle.location) or self.name)


def job_name(name: str) -> str:
    """Return what a workload's name shares with its retries."""
    return _OF_ONE_RUN.sub("", name)


def service_name(name: str) -> str:
    """Return a workload's name without all that changes when its scheduler replaces it."""
    job = job_name(name)
    return name if job == name else _OF_ONE_JOB.sub("", job)


def store_frame(series: Series, facts: NodeFacts) -> str:
    """Adds the chunks of the card without its workloads, and gives their hash."""
    return _store_chunks(series, NodeFacts(_host(facts.host), None if facts.workloads is None else ()))


def store_bundle(series: Series, workload: Workload, host: Host) -> str:
    """Adds the chunks of the workload without its names, and gives their hash."""
    return _store_chunks(series, _bundle(workload, host))


def store_host(series: Series, frame_hash: str, workloads: int) -> None:
    series.add(Metric.CARD_HOST, workloads, card_format=FORMAT, card_hash=frame_hash)


def store_workload(series: Series, workload: Workload, bundle_hash: str) -> StoredWorkload:
    owner = workload.owner or workload.namespace or ""
    values = (workload.runtime or "other", workload.name, workload.image or "", bundle_hash, owner)
    stored = StoredWorkload.read(dict(zip(_LABELS, map(printable, values), strict=True)))
    series.add(Metric.CARD_WORKLOAD, workload.running, dict(zip(_LABELS, stored, strict=True)), card_grouped=1)
    return stored


def store_groups(series: Series, workloads: Iterable[StoredWorkload]) -> None:
    for group, size in collections.Counter(workload.group for workload in workloads).items():
        series.add(Metric.CARD_GROUP, size, dict(zip(_LABELS, group, strict=True)))


class Contents:
    """The data that the hashes identify. Chunks may come from any node, at any time."""

    def __init__(self) -> None:
        self._chunks: dict[str, dict[str, str]] = {}
        self._frames: dict[str, NodeFacts] = {}
        self.bundles: dict[str, Workload] = {}
        """Those that have been asked for."""

    def add(self, labels: Mapping[str, str]) -> None:
        key, part, data = (labels.get(name, "") for name in Metric.CARD_CHUNK.labels)
        self._chunks.setdefault(key, {})[part] = data

    def lacking(self, hashes: Iterable[str]) -> set[str]:
        return {key for key in set(hashes) if self._text(key) is None}

    def host(self, stored: StoredHost) -> NodeFacts:
        """The card without its workloads: `workloads` is None if they are not known. Raises Incomplete."""
        if stored.format not in map(str, range(1, FORMAT + 1)):
            raise Incomplete(
                f"its card series have format {stored.format[:20]!r}, and this cudafloor reads formats 1 to {FORMAT}:"
                " upgrade it"
            )
        return self._read(stored.hash, lambda data: convert(data, NodeFacts), self._frames)

    def bundle(self, key: str) -> Workload:
        """A workload without its names. Raises Incomplete."""
        return self._read(key, workload_from, self.bundles)

    def check(self, host: StoredHost, workloads: Collection[StoredWorkload]) -> None:
        """Raises Incomplete unless these are a whole card."""
        self.host(host)
        if len(workloads) != host.workloads:
            raise Incomplete(f"it has {host.workloads} workloads, and Prometheus gave {len(workloads)}")
        for workload in workloads:
            self.bundle(workload.hash)

    def card(self, host: StoredHost, running: Mapping[StoredWorkload, bool]) -> NodeFacts:
        """Raises Incomplete."""
        self.check(host, running)
        frame = self.host(host)
        if frame.workloads is None:
            return frame
        return replace(frame, workloads=tuple(self._named(*each) for each in sorted(running.items())))

    def _named(self, stored: StoredWorkload, is_running: bool) -> Workload:
        runtime, name, image, key, owner = stored
        bundle = self.bundle(key)
        return replace(bundle, name=name, runtime=runtime, image=image or None, owner=owner or None, running=is_running)

    def _text(self, key: str) -> str | None:
        parts = self._chunks.get(key, {})
        text = "".join(parts.get(f"{number}/{len(parts)}", "") for number in range(1, len(parts) + 1))
        return next((each for each in (text, text.lower()) if _hash(each) == key), None)

    def _read(self, key: str, decode: Callable[[object], _T], known: dict[str, _T]) -> _T:
        if key not in known:
            text = self._text(key)
            if text is None:
                raise Incomplete(f"a part of its card is missing from {Metric.CARD_CHUNK.full_name}")
            try:
                packed = base64.b64decode(text) if text.startswith(_BASE64_START) else base64.b32decode(text, True)
                data = zlib.decompressobj().decompress(packed, _MAX_JSON_BYTES)
                known[key] = decode(json.loads(data))
            except (ValueError, zlib.error, RecursionError) as error:
                raise Incomplete(f"this cudafloor cannot read a part of its card: {error}") from error
        return known[key]


def _host(host: Host) -> Host:
    gpus = host.gpus and tuple(map(_model_and_state, host.gpus))
    return replace(host, gpus=gpus)


def _model_and_state(gpu: Gpu) -> Gpu:
    return replace(gpu, index=None, uuid=None, minor=None, pci_bus_id=gpu.pci_bus_id if gpu.lost else None)


def _bundle(workload: Workload, host: Host) -> Workload:
    """Its GPUs are stored by model, which means the same on whichever node it is judged."""
    given = given_gpus(host, workload) if workload.gpus else None
    models = given and given.certain and tuple(Gpu(g.name, g.compute_capability, g.brand) for g in given.gpus)
    if given and models and given.total > len(models) == 1:  # some defects show only with several GPUs
        models *= 2
    if models and has_only_empty_mig_gpus(workload, host):
        models = tuple(replace(gpu, mig_mode=True, has_mig_instance=False) for gpu in models)
    return replace(workload.anonymous(), gpus=models or None)


def _store_chunks(series: Series, value: NodeFacts | Workload) -> str:
    # The hash is of the compressed text, since two builds of zlib may compress differently.
    packed = base64.b32encode(zlib.compress(compact_json(value).encode())).decode().lower()
    key = _hash(packed)
    chunks = [packed[at : at + _CHUNK_BYTES] for at in range(0, len(packed), _CHUNK_BYTES)]
    for number, chunk in enumerate(chunks, 1):
        series.add(Metric.CARD_CHUNK, 1, card_hash=key, card_part=f"{number}/{len(chunks)}", card_data=chunk)
    return key


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]

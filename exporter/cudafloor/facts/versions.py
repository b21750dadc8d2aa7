"""Version types. Each is made from text, compares as integers and prints as text."""

from __future__ import annotations

import re
import sys
from typing import Any, ClassVar, TypeVar

from cudafloor.inputs.errors import InputError
from cudafloor.inputs.from_text import FromText

_V = TypeVar("_V", bound="Version")


class Version(FromText):
    """What the version types share. Only versions of one type compare."""

    __slots__ = ("_key", "_text")
    _PATTERN: ClassVar[re.Pattern[str]]
    _EXPECTED: ClassVar[str]

    def __init__(self, text: str) -> None:
        match = self._PATTERN.fullmatch(text.strip().lower())
        if not match:
            raise InputError(f"{text[:40]!r} is not {self._EXPECTED}")
        self._text, self._key = self._read(match)

    def _read(self, match: re.Match[str]) -> tuple[str, tuple[Any, ...]]:
        major, minor = match[1], match[2]
        text = f"{int(major)}.{int(minor)}" if minor else str(int(major))
        return text, (int(major), int(minor or 0))

    @classmethod
    def maybe(cls: type[_V], text: str | None) -> _V | None:
        """The version, or None where the text is missing or is something else."""
        try:
            return cls(text) if text else None
        except InputError:
            return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key == other._key

    def __lt__(self: _V, other: _V) -> bool:
        return self._key < other._key if isinstance(other, type(self)) else NotImplemented

    def __le__(self: _V, other: _V) -> bool:
        return self._key <= other._key if isinstance(other, type(self)) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._text!r})"

    def __reduce__(self) -> tuple[type[Version], tuple[str]]:
        return type(self), (self._text,)


class DriverVersion(Version):
    """`580.95.05`, `550.120`, or a bare branch: `580`, `R580`.

    A bare branch compares above every release of that branch and below the next branch.
    """

    __slots__ = ()
    _PATTERN = re.compile(r"[rv]?([1-9]\d{2,3}(?:\.\d{1,4}){0,2})", re.ASCII)
    _EXPECTED = "a driver version such as 580.95.05, or a branch such as R580"

    def _read(self, match: re.Match[str]) -> tuple[str, tuple[Any, ...]]:
        parts = [int(part) for part in match[1].split(".")]
        return match[1], (parts[0], sys.maxsize, 0) if len(parts) == 1 else (*parts, 0)[:3]

    @property
    def parts(self) -> tuple[int, ...]:
        return self._key

    @property
    def branch(self) -> int:
        return int(self._key[0])

    @property
    def is_bare(self) -> bool:
        return "." not in self._text

    @property
    def label(self) -> str:
        """`580.95.05`, or `R580`."""
        return f"R{self}" if self.is_bare else str(self)

    def could_be(self, other: DriverVersion) -> bool:
        """Whether both can name one release. A bare branch can be any of its releases."""
        return self.branch == other.branch if self.is_bare or other.is_bare else self == other

    def meets(self, floor: DriverVersion) -> bool:
        """Whether this is `floor` or newer. As a floor, a bare branch admits all its releases."""
        return self.branch >= floor.branch if floor.is_bare else self >= floor


class _MajorMinor(Version):
    __slots__ = ()

    @property
    def major(self) -> int:
        return int(self._key[0])

    @property
    def minor(self) -> int:
        return int(self._key[1])


class CudaVersion(_MajorMinor):
    """`12.8`, or `12` where only the major is known. Parts after the minor are dropped."""

    __slots__ = ()
    _PATTERN = re.compile(r"([1-9]\d?)(?:\.(\d{1,2})(?:\.\d{1,5}){0,2})?", re.ASCII)
    _EXPECTED = "a CUDA version such as 12.8"

    @property
    def is_bare(self) -> bool:
        return "." not in self._text


class PtxVersion(_MajorMinor):
    """A PTX instruction set version: `8.7`."""

    __slots__ = ()
    _PATTERN = re.compile(r"(\d{1,2})\.(\d{1,2})", re.ASCII)
    _EXPECTED = "a PTX ISA version such as 8.7"


class Capability(_MajorMinor):
    """A GPU's compute capability: `9.0`."""

    __slots__ = ()
    _PATTERN = re.compile(r"([1-9]\d?)\.(\d)", re.ASCII)
    _EXPECTED = "a compute capability such as 9.0"

    @property
    def sm(self) -> str:
        return f"sm_{self.major}{self.minor}"

    @property
    def following(self) -> Capability:
        """The next that there can be. There is none after 99.9, which is its own."""
        return Capability("{}.{}".format(*divmod(min(self.major * 10 + self.minor + 1, 999), 10)))


class Target(Version):
    """What GPU code was built for: `sm_90`, `sm_90a`, `sm_100f`, `compute_120`."""

    __slots__ = ()
    _PATTERN = re.compile(r"(sm|compute)_([1-9]\d?)(\d)([af]?)", re.ASCII)
    _EXPECTED = "a GPU target such as sm_90 or compute_120"

    def _read(self, match: re.Match[str]) -> tuple[str, tuple[Any, ...]]:
        return match[0], (Capability(f"{match[2]}.{match[3]}"), match[4], match[1])

    @property
    def capability(self) -> Capability:
        capability: Capability = self._key[0]
        return capability

    @property
    def suffix(self) -> str:
        return str(self._key[1])

    @property
    def is_ptx(self) -> bool:
        return bool(self._key[2] == "compute")

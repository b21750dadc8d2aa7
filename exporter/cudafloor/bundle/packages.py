"""What a Python environment has installed, told from file names alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from cudafloor.bundle.files.index import Index
from cudafloor.card.versions import CudaVersion

_DISTRIBUTION = re.compile(r"([A-Za-z0-9][\w.-]*?)-(\d[\w.+!]{0,60})(?:-py[\d.]+)?\.(?:dist|egg)-info", re.ASCII)
_CONDA_RECORD = re.compile(r"([\w.-]+)-(\d[\w.+!]{0,60})-[\w.]+\.json", re.ASCII)
_SITE = re.compile(r"(.*)/lib(?:64)?/python[^/]*/site-packages")
_RUNTIME_FOLDERS = re.compile(r"cuda_runtime|cu\d\d")


class Package(NamedTuple):
    name: str
    version: str
    """Without its local part."""
    local: str
    """`cu128` of `2.8.0+cu128`."""
    site: str
    record: str


class Packages:
    """The packages on one `sys.path`, where the first folder that has a name wins."""

    def __init__(self, index: Index, sites: Sequence[str], prefix: str | None = None) -> None:
        """`prefix` is for a conda environment, which need not have a Python."""
        self.index = index
        self.sites = tuple(sites)
        prefixes = [match[1] for site in sites if (match := _SITE.fullmatch(site))]
        self.prefixes = tuple(dict.fromkeys([*prefixes, *([prefix] if prefix else [])]))
        self.all: dict[str, Package] = {}
        for site in self.sites:
            for entry in index.names(site):
                if match := _DISTRIBUTION.fullmatch(entry):
                    self._add(match[1], match[2], site, f"{site.rstrip('/')}/{entry}/RECORD")
        self.conda = {
            match[1]: match[2]
            for each in reversed(self.prefixes)
            for entry in index.names(f"{each}/conda-meta")
            if (match := _CONDA_RECORD.fullmatch(entry))
        }

    def matching(self, pattern: str) -> list[Package]:
        compiled = re.compile(pattern)
        return [package for name, package in self.all.items() if compiled.fullmatch(name)]

    def path(self, relative: str) -> str | None:
        """Where an import would find that file or folder."""
        top = relative.partition("/")[0]
        for site in self.sites:
            if self.index.has_entry(path := f"{site.rstrip('/')}/{relative}"):
                return path
            if top not in ("nvidia", "jax_plugins") and self.index.folder(f"{site}/{top}"):
                return None  # an ordinary package hides those further down
        return None

    def runtimes(self) -> list[CudaVersion]:
        """The CUDA runtimes installed as wheels or conda packages, one for each major."""
        stated = [package.version for package in self.matching(r"nvidia-cuda-runtime(-cu\d\d)?")]
        stated += [self.conda.get(name, "") for name in ("cuda-cudart", "cudatoolkit")]
        for site in self.sites:
            for folder in filter(_RUNTIME_FOLDERS.fullmatch, self.index.names(f"{site}/nvidia")):
                names = self.index.names(f"{site}/nvidia/{folder}/lib")
                stated += [name.split(".")[2] for name in names if name.startswith("libcudart.so.")]
        versions = [v for v in map(CudaVersion.maybe, stated) if v and v.major >= 8]  # not 0.0.1 stubs
        return sorted({version.major: version for version in reversed(versions)}.values())

    def nvidia_version(self, component: str, cuda: CudaVersion | None) -> str | None:
        """The version of `cudnn`, `nccl` or `cuda-nvrtc` that goes with this CUDA."""
        names = [f"nvidia-{component}-cu{cuda.major}"] if cuda else []
        for name in (*names, f"nvidia-{component}"):
            if name in self.all:
                return self.all[name].version
        return self.conda.get(component)

    def _add(self, written: str, version: str, site: str, record: str) -> None:
        name = re.sub(r"[-_.]+", "-", written).lower()
        public, _, local = version.partition("+")
        known = self.all.get(name)
        # An image layer copied over another leaves both versions' folders behind.
        if not known or (known.site == site and _numbers(public) > _numbers(known.version)):
            self.all[name] = Package(name, public, local, site, record)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]

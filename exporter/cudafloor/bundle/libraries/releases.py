"""Whether the parts of one of NVIDIA's libraries, such as libcublas and libcublasLt, come from one release."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from cudafloor.bundle.files.index import Index
from cudafloor.facts.package import MixedLibrary
from cudafloor.knowledge.tables import Tables

_MAX_LISTED = 8
# A copy that auditwheel has renamed does not match: it keeps to the other copies in its wheel.
_PART = re.compile(r"(lib\w+)\.so\.(\d{1,9})(\.\d{1,9}\.\d{1,9})?[.\d]*", re.ASCII)
# Products that are named like a part, and have releases of their own: cuFFTMp and its kin, and TensorRT-LLM.
_OTHER_PRODUCTS = ("Mp", "_tensorrt_llm")
_RELEASE = r"(\d{1,9}\.\d{1,9}\.\d{1,9})"


def mixed_releases(index: Index, tables: Tables, paths: Iterable[str]) -> tuple[MixedLibrary, ...]:
    """Return each library of which these files are parts of several releases.

    Two majors have different sonames, so each keeps to its own parts. A file whose release is not known is left out.
    """
    parts: dict[tuple[str, str], dict[str, str | None]] = {}
    for path in paths:
        row = tables.library(posixpath.basename(path))
        if not row or not row.title or not row.name.endswith("*"):
            continue
        real = index.file(path) or path
        match = _PART.fullmatch(posixpath.basename(real))
        if match and not match[1].endswith(_OTHER_PRODUCTS):
            parts.setdefault((row.title, match[2]), {})[real] = match[3] and match[2] + match[3]
    mixed: dict[str, MixedLibrary] = {}
    for (title, major), named in sorted(parts.items()):
        unnamed = {posixpath.dirname(path) for path, release in named.items() if not release}
        packaged = (_packaged_release(index, directory, title.lower(), major) for directory in unnamed)
        releases = sorted({release for release in (*named.values(), *packaged) if release})
        if len(releases) > 1:
            mixed.setdefault(title, MixedLibrary(title, tuple(releases[:_MAX_LISTED])))
    return tuple(mixed.values())


def _packaged_release(index: Index, directory: str, product: str, major: str) -> str | None:
    """Return the release of the wheel or conda package that owns a directory, whose files carry only the major.

    Two wheels can write to one directory, and then it is not known.
    """
    name = re.escape(product)
    if wheel := re.fullmatch(rf"(.*?)/(?:nvidia/\w+/lib|{name}/lib|{name}_libs)", directory):
        records = index.names(wheel[1])
        pattern = rf"(?:nvidia_)?{name}(?:_cu\d+)?(?:_libs)?-{_RELEASE}[\w.]*\.dist-info"
    elif conda := re.fullmatch(r"(.*?)(?:/targets/[\w-]+)?/lib", directory):
        records = index.names(f"{conda[1]}/conda-meta")
        pattern = rf"(?:lib)?{name}-{_RELEASE}[\w.]*-\w+\.json"
    else:
        return None
    matches = (re.fullmatch(pattern, record, re.ASCII) for record in records)
    releases = {match[1] for match in matches if match and match[1].startswith(f"{major}.")}
    return releases.pop() if len(releases) == 1 else None

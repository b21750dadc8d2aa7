"""Makes the rows of `advisories` from NVIDIA's bulletins in CSAF: https://github.com/NVIDIA/product-security

A bulletin mixes Windows, Linux, vGPU guests and vGPU managers, and each of its CVEs applies to only some of them.
"""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from cudafloor.facts.versions import DriverVersion
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.reading import convert, naming, read_text
from cudafloor.knowledge.tables.advisories import Advisory, Cve, Product
from cudafloor.knowledge.tables.packages import release_numbers

_FIRST_YEAR = 2024
_DATA_CENTRE = re.compile(r"tesla|data ?cent", re.IGNORECASE)
_DESKTOP = re.compile(r"geforce|quadro|\brtx\b", re.IGNORECASE)
_TOOLKIT = re.compile(r"container toolkit", re.IGNORECASE)
_HEADER = """\
# NVIDIA's security bulletins for the Linux driver and the Container Toolkit, from {year} on.
# Written by `cudafloor generate advisories`, from the CSAF files of https://github.com/NVIDIA/product-security
tables:
  advisories_until: "{until}"
  advisories:
"""


class _Tracking(msgspec.Struct):
    id: str
    initial_release_date: datetime.datetime
    current_release_date: datetime.datetime


class _Document(msgspec.Struct):
    tracking: _Tracking


class _FullName(msgspec.Struct):
    name: str
    product_id: str


class _Branch(msgspec.Struct):
    category: str = ""
    name: str = ""
    branches: list[_Branch] = []
    product: _FullName | None = None


class _Cvss(msgspec.Struct, rename="camel"):
    base_score: float


class _Score(msgspec.Struct):
    cvss_v3: _Cvss | None = None
    cvss_v4: _Cvss | None = None


class _Status(msgspec.Struct):
    fixed: list[str] = []
    known_affected: list[str] = []


class _Vulnerability(msgspec.Struct):
    cve: str
    product_status: _Status
    scores: list[_Score] = []


class _Bulletin(msgspec.Struct):
    document: _Document
    product_tree: _Branch
    vulnerabilities: list[_Vulnerability]


class _Version(NamedTuple):
    """A release, or a range of them, of one of our products."""

    product: Product
    text: str
    branch: int | None
    is_data_centre: bool


def advisories_yaml(directory: Path) -> str:
    """Return a config file with the rows for the bulletins under that directory. Raises InputError."""
    if not directory.is_dir():
        raise InputError(f"{directory}: is not a directory")
    rows: dict[tuple[str, Product], Advisory] = {}
    dates = []
    # Beside each bulletin are the records of its CVEs, which are in another format.
    for path in sorted(path for path in directory.rglob("*.json") if not path.name.upper().startswith("CVE-")):
        with naming(path):
            bulletin = _read(path)
            dates.append(bulletin.document.tracking.current_release_date.date())
            rows |= {(row.bulletin, row.product): row for row in _rows(bulletin)}
    if not rows:
        raise InputError(f"{directory}: has no bulletin for the Linux driver or the Container Toolkit")
    in_order = sorted(rows.values(), key=lambda row: (row.date, row.bulletin))
    return _HEADER.format(year=_FIRST_YEAR, until=max(dates)) + "".join(map(_as_yaml, in_order))


def _read(path: Path) -> _Bulletin:
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from error
    try:
        return convert(data, _Bulletin)
    except InputError as error:
        raise InputError(f"not one of NVIDIA's CSAF files: {error}") from error


def _rows(bulletin: _Bulletin) -> Iterator[Advisory]:
    tracking = bulletin.document.tracking
    if tracking.initial_release_date.year < _FIRST_YEAR:
        return
    versions = dict(_versions(bulletin.product_tree, ""))
    for product in Product:
        own = {key: version for key, version in versions.items() if version.product is product}
        affecting = [each for each in bulletin.vulnerabilities if own.keys() & each.product_status.known_affected]
        if not affecting:
            continue
        fixes = _fixes([own[key] for each in affecting for key in each.product_status.fixed if key in own])
        cves = []
        for each in affecting:
            branches = {own[key].branch for key in each.product_status.known_affected if key in own}
            listed = [] if branches == fixes.keys() else sorted(filter(None, branches))
            cves.append(convert({"id": each.cve, "score": _score(each), "branches": listed}, Cve))
        source = f"https://nvidia.custhelp.com/app/answers/detail/a_id/{tracking.id}"
        fixed_in = tuple(sorted(fixes.values(), key=release_numbers))
        yield Advisory(tracking.id, product, tracking.initial_release_date.date(), tuple(cves), fixed_in, source=source)


def _versions(branch: _Branch, system: str) -> Iterator[tuple[str, _Version]]:
    """Yield those of our products, by their ids. The operating system is a branch above, such as `Linux(R580)`."""
    system = branch.name if branch.category == "architecture" else system
    for child in branch.branches:
        yield from _versions(child, system)
    if not branch.product or branch.category != "product_version":
        return
    key, text = branch.product.product_id, branch.product.name
    is_data_centre = bool(_DATA_CENTRE.search(branch.name))
    if _TOOLKIT.search(branch.name):
        yield key, _Version(Product.TOOLKIT, text, None, False)
    elif "linux" in system.lower() and (is_data_centre or _DESKTOP.search(branch.name)):
        number = re.search(r"\bR(\d{3,4})\b", system) or re.search(r"\b(\d{3,4})\.\d", text)
        if not number:
            raise InputError(f"it names no driver branch for {key[:80]}")
        yield key, _Version(Product.DRIVER, text, int(number[1]), is_data_centre)


def _fixes(fixed: Sequence[_Version]) -> dict[int | None, str]:
    """Return the release that fixes each branch. A desktop release counts only where there is no data-centre one."""
    ranked = sorted(fixed, key=lambda each: (each.is_data_centre, release_numbers(each.text)))
    return {version.branch: _release(version) for version in ranked}


def _release(version: _Version) -> str:
    match = re.match(r"\s*v?(\d{1,9}(?:\.\d{1,9}){1,2})\b", version.text)
    driver = DriverVersion.maybe(match[1]) if match else None
    if not match or (version.branch and not (driver and driver.branch == version.branch)):
        of_branch = f" of R{version.branch}" if version.branch else ""
        raise InputError(f"the fix {version.text[:60]!r} is not a release{of_branch}")
    return match[1]


def _score(vulnerability: _Vulnerability) -> float:
    scores = [cvss.base_score for each in vulnerability.scores if (cvss := each.cvss_v3 or each.cvss_v4)]
    if not scores:
        raise InputError(f"{vulnerability.cve[:40]} has no CVSS score")
    return max(scores)


def _as_yaml(row: Advisory) -> str:
    lines = [
        f"- bulletin: {json.dumps(row.bulletin)}",
        f"  product: {row.product}",
        f'  date: "{row.date}"',
        f"  fixed_in: {json.dumps(row.fixed_in)}",
        f"  source: {json.dumps(row.source)}",
        "  cves:",
    ]
    for cve in sorted(row.cves, key=lambda cve: (-cve.score, cve.id)):
        branches = f", branches: {list(cve.branches)}" if cve.branches else ""
        lines.append(f"    - {{id: {cve.id}, score: {cve.score:.1f}{branches}}}")
    return "".join(f"    {line}\n" for line in lines)

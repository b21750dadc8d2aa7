"""The errors that CUDA and the software above it print when they cannot use a GPU, and the search for them."""

from __future__ import annotations

import functools

import msgspec

from cudafloor.facts.workload import OWN_ERROR
from cudafloor.knowledge.fixed_strings import has_any, read_table
from cudafloor.knowledge.log_lines import last_errors, names_own_error, shows_other_cause
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables.row import Row


class Signature(msgspec.Struct, frozen=True, kw_only=True):
    """One kind of error, with the strings that show it and our own words for it."""

    name: str
    """Cards store it, so it never changes."""
    strings: tuple[str, ...]
    reasons: tuple[Reason, ...]
    """Every reason that can cause it, the most likely first."""
    meaning: str
    """Completes "its last log lines show that"."""
    fix: str
    vague: bool
    """The strings do not establish the first reason, or one certain fault."""
    code: int | None
    """CUDA's number for the error."""
    source: str


class _SignatureRow(Row, frozen=True):
    """A row of error_signatures.yml, whose reasons are still names."""

    name: str
    strings: tuple[str, ...]
    meaning: str
    fix: str
    reasons: tuple[str, ...] = ()
    vague: bool = False
    code: int | None = None


def error_in(log: str) -> str | None:
    """Return the name of the signature that a workload died of, or OWN_ERROR, or None if its log names no cause."""
    errors = last_errors(log)
    if signature := _best(errors, allow_vague=not shows_other_cause(log)):
        return signature.name
    return OWN_ERROR if names_own_error(errors) else None


def signature_of(message: str) -> Signature | None:
    """Return the error in a message that is known to describe a failure, even if it is worded as a warning."""
    return _best(message, allow_vague=not shows_other_cause(message))


def signature_named(name: str) -> Signature | None:
    """Return the signature of that name, or None if this release has none."""
    return next((signature for signature in signatures() if signature.name == name), None)


def signature_numbered(code: int) -> Signature | None:
    """Return the signature of a CUDA error number, or None."""
    return next((signature for signature in signatures() if signature.code == code), None)


@functools.cache
def signatures() -> tuple[Signature, ...]:
    """Return every signature in the order in which they are tried: as in the table, but with the vague ones last."""
    rows = read_table("error_signatures.yml", tuple[_SignatureRow, ...])
    return tuple(_signature(row) for row in sorted(rows, key=lambda row: row.vague))


def _signature(row: _SignatureRow) -> Signature:
    fields = msgspec.structs.asdict(row)
    fields["reasons"] = tuple(Reason[name.upper()] for name in row.reasons)
    return Signature(**fields)


def _best(text: str, allow_vague: bool) -> Signature | None:
    for signature in signatures():
        if (allow_vague or not signature.vague) and has_any(text, signature.strings):
            return signature
    return None

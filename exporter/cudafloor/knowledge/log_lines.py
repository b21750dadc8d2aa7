"""Separates the errors that ended a program from the warnings and errors in its log that it survived."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator

import msgspec

from cudafloor.knowledge.fixed_strings import has_any, read_table

_MAX_CHARACTERS = 64 * 1024
# A level or an exception's name comes after at most this much of prefixes, such as a time, a rank and a file name.
_HEAD_CHARACTERS = 240
# A program that prints this many lines of ordinary work after an error has survived it. A shutdown prints fewer.
_LINES_OF_WORK = 40

_COLOR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_LEVEL = re.compile(
    r"""
    (?P<info>
        (?<![\w=])(?:INFO?|DEBUG|DBG|TRACE)\b | (?i:level"?[=:]\ ?"?(?:info|debug) | \[(?:info|debug)\])
        | \bI\d{4}\ \d | \d:\ I\ | \[[IV][\]:\ ]  # glog, TensorFlow, and TensorRT or ONNX Runtime
    ) | (?P<warning>
        (?<![\w=])(?:WARN(?:ING)?|WRN)\b | (?i:level"?[=:]\ ?"?warn | (?:warning|\bwarn)\ ?[:\]])
        | \bW\d{4}\ \d | \d:\ W\ | \[W[\]:\ \d]
    ) | \b(?:ERROR|FATAL|CRITICAL)\b | (?:Error|Exception): | \b[EF]\d{4}\ \d | \d:\ [EF]\ | \[[EF][\]:\ ]
    """,
    re.VERBOSE,
)
_EXCEPTION = re.compile(
    r"(?<![\w.])(?<!raise )(?<!except )(?:\w+\.)*(?:[A-Z]\w*(?:Error|Exception|Interrupt)|Exception)(?:: |$)"
)
_MAY_BE_OF_GPU = re.compile(r"cuda|gpu|nvidia|cudnn|cublas|nccl|\.so\b", re.IGNORECASE)
# The line that ends a traceback is an exception, whatever its name. This finds the place before it.
_END_OF_TRACEBACK = re.compile(r'^  File ".*\n(?:    .*\n){0,20}(?=[\w.]+(?:: |$))', re.MULTILINE)
# Python prints a warning's other lines, and then the line of source that gave it.
_PYTHON_WARNING = re.compile(r"\.py:\d+: \w*Warning: .*\n(?:(?!Traceback|  \S).*\n){0,30}  [\w.]*warn\w*\(.*")


class _Marks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The lists of log_lines.yml, which describes each."""

    harmless: tuple[str, ...]
    harmless_tracebacks: tuple[str, ...]
    recovered: tuple[str, ...]
    work: tuple[str, ...]
    chained: tuple[str, ...]
    consequences: tuple[str, ...]
    other_causes: tuple[str, ...]
    own_errors: tuple[str, ...]


def last_errors(log: str) -> str:
    """Return the lines of a failed program's log that may say why it failed."""
    log = _COLOR.sub("", log[-_MAX_CHARACTERS:]).replace("\r\n", "\n")
    log = _END_OF_TRACEBACK.sub(r"\g<0>Exception: ", _PYTHON_WARNING.sub(" warning:", log))
    marks = _marks_in(log)
    kept: list[str] = []
    start = 0  # the program survived the kept lines before this one
    work_at: list[int] = []
    chained = 0  # a count, since the tracebacks of several processes can be interleaved
    for line in _without_harmless_tracebacks(filter(None, map(str.strip, log.splitlines())), marks):
        level = _level(line)
        if has_any(line, marks.recovered):
            start = len(kept)
        if has_any(line, marks.harmless + marks.recovered):
            continue
        if level == "info" or has_any(line, marks.work):
            work_at.append(len(kept))
        if level:
            continue
        if has_any(line, marks.chained):
            chained += 1
        elif _is_exception(line):
            if not chained and not has_any(line, marks.consequences):
                start = len(kept)
            chained = max(chained - 1, 0)
        if has_any(line, marks.other_causes + marks.own_errors):
            start = len(kept)
        kept.append(line)
    if len(work_at) >= _LINES_OF_WORK:
        start = max(start, work_at[-_LINES_OF_WORK])
    return "\n".join(kept[start:])


def shows_other_cause(log: str) -> bool:
    """Return whether any line, even a warning, shows a lack of memory or a bug in the program."""
    return has_any(log[-_MAX_CHARACTERS:], _marks().other_causes)


def names_own_error(errors: str) -> bool:
    """Return whether a program's last errors name a cause that is no fault of the GPU's software."""
    marks = _marks_in(errors)
    if has_any(errors, marks.other_causes):
        return True
    return not _MAY_BE_OF_GPU.search(errors) and any(
        has_any(line, marks.own_errors) or (_is_exception(line) and not has_any(line, marks.consequences))
        for line in errors.splitlines()
    )


def _without_harmless_tracebacks(lines: Iterable[str], marks: _Marks) -> Iterator[str]:
    is_inside = False
    may_continue = False  # the last exception was harmless, so one that is chained to it is too
    for line in lines:
        if has_any(line, marks.harmless_tracebacks) or (may_continue and has_any(line, marks.chained)):
            is_inside = True
        elif _is_exception(line):
            if not is_inside:
                yield line
            may_continue, is_inside = is_inside, False
        elif not is_inside:
            yield line


def _level(line: str) -> str | None:
    """Return "info" or "warning" if the first level that the line names is below that of an error."""
    found = _LEVEL.search(line, 0, _HEAD_CHARACTERS)
    return found.lastgroup if found else None


def _is_exception(line: str) -> bool:
    return bool(_EXCEPTION.search(line, 0, _HEAD_CHARACTERS))


def _marks_in(log: str) -> _Marks:
    """Return only the strings that occur in the log, so that each line is searched for few."""
    lists = msgspec.structs.astuple(_marks())
    return _Marks(*(tuple(string for string in strings if has_any(log, [string])) for strings in lists))


@functools.cache
def _marks() -> _Marks:
    return read_table("log_lines.yml", _Marks)

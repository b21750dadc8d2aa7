"""The steps of a command line or a shell script that decide what it installs when it starts.

A command line may hold secrets, so only paths, packages and the options named here leave this module.
"""

from __future__ import annotations

import contextlib
import enum
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.manifest import Declared, from_index, required

SHELLS = ("sh", "bash", "dash", "ash", "zsh")
UV_VARIABLES = "UV_(?:PROJECT|PROJECT_ENVIRONMENT|WORKING_DIR|NO_SYNC|NO_DEV|NO_DEFAULT_GROUPS)"
_HEAD_BYTES = 1 << 16
_MAX_NESTING = 3
_MAX_WORDS = 64
_PATH = re.compile(r"[\w./-]{1,500}")
_NAMES_A_FILE = re.compile(r"\.{0,2}/.*|.*\.sh")
_SETTING = re.compile(rf"({UV_VARIABLES})=([\w./-]{{0,500}})")
_PIP = re.compile(r"pip[\d.]*")
# Words that come before a command, as in `then exec tini -- env A=b command`.
_PREFIX = re.compile(
    r"if|then|else|do|\{|exec|env|nohup|time|source|\.|(.*/)?(tini|dumb-init|(ba|da|a|z)?sh)|-.*|\w+=.*"
)
_TAKES_A_VALUE = re.compile(
    r"-[rceifpwtPC]|--(project|directory|package|(no-)?extra|(no-|only-)?group|with(-requirements|-editable)?|python"
    r"|requirements?|constraints?|editable|target|prefix|(default-|extra-)?index(-url|-strategy)?|find-links|env-file"
    r"|(cache-dir|config-file|config-setting|color|link-mode|exclude-newer|resolution|prerelease|torch-backend)"
    r"|python-(platform|preference)|(upgrade|reinstall|refresh|no-install|no-build|no-binary)-package|trusted-host)"
)
_INDEX_OPTIONS = ("-i", "-f", "--index", "--default-index", "--index-url", "--extra-index-url", "--find-links")
_KEPT_OPTION = re.compile(
    r"--(project|directory|package|extra|(no-|only-)?group|all-(packages|extras|groups)|(with-)?requirements?|active"
    r"|no-(sync|project|dev|default-groups))|-r"
)


class Action(enum.Enum):
    CHANGE_DIRECTORY = "cd"
    SET = "set"
    RUN = "run"
    """Runs a file, which may be another script."""
    UV = "uv"
    """`uv run` or `uv sync`."""
    PIP = "pip"
    """`pip install` or `uv pip install`."""


class StartStep(NamedTuple):
    """One command, as far as it matters here."""

    action: Action
    path: str = ""
    """The directory, the file, or the script that uv runs."""
    options: tuple[tuple[str, str], ...] = ()
    packages: tuple[Declared, ...] = ()

    def values(self, *names: str) -> list[str]:
        """Return the values of these options. A flag's is empty."""
        return [value for name, value in self.options if name in names]


def shell_steps(blob: Blob) -> tuple[StartStep, ...]:
    """The steps of a shell script, with every branch taken. A bare word may be a secret, so it is not kept."""
    steps = _of_script(blob.head(_HEAD_BYTES).decode(errors="replace"), 0)
    return tuple(step for step in steps if step.action is not Action.RUN or _NAMES_A_FILE.fullmatch(step.path))


def steps_of(words: Sequence[str], depth: int = 0) -> Iterator[StartStep]:
    """Yield the steps of one command. Any word may begin uv or pip, since wrappers such as gosu come first."""
    is_command = True
    for position, word in enumerate(words[:_MAX_WORDS]):
        name, rest = posixpath.basename(word), words[position + 1 :]
        if setting := _SETTING.fullmatch(word):
            yield StartStep(Action.SET, options=((setting[1], setting[2]),))
        elif is_command and name in ("echo", "printf", "which", "command", "type"):
            return
        elif is_command and name in ("cd", "pushd"):
            yield from (StartStep(Action.CHANGE_DIRECTORY, path) for path in rest[-1:] if _PATH.fullmatch(path))
            return
        elif name in SHELLS and (script := _given_script(rest)) and depth < _MAX_NESTING:
            yield from _of_script(script, depth + 1)
            return
        elif (name == "uv" or _PIP.fullmatch(name)) and (step := _installer(name, rest)):
            yield step
            return
        elif not _PREFIX.fullmatch(word):
            if _PATH.fullmatch(word) and (is_command or name.endswith(".sh")):
                yield StartStep(Action.RUN, word)
            is_command = False


def _given_script(arguments: Sequence[str]) -> str | None:
    for position, word in enumerate(arguments[:-1]):
        if re.fullmatch(r"-[a-z]*c", word):
            return arguments[position + 1]
    return None


def _of_script(text: str, depth: int) -> Iterator[StartStep]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        words: list[str] = []
        with contextlib.suppress(ValueError):  # a quotation that goes on in the next line
            for word in lexer:
                if word.strip(";&|()"):
                    words.append(word)
                else:
                    yield from steps_of(words, depth)
                    words = []
        yield from steps_of(words, depth)


def _installer(name: str, arguments: Sequence[str]) -> StartStep | None:
    """The options of `uv run` end at its command, which has its own."""
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        if word.startswith("-"):
            options.append((option, next(words, "") if not has_value and _TAKES_A_VALUE.fullmatch(option) else value))
            continue
        operands.append(word)
        if operands[0] == "run" and len(operands) > 1:
            break
    kept = tuple((option, value) for option, value in options if _KEPT_OPTION.fullmatch(option) and _is_plain(value))
    indexed = [each for option, value in options if option in _INDEX_OPTIONS for each in from_index(value)]
    indexed += [
        each for option, value in options if option == "--torch-backend" for each in from_index(f"/whl/{value}")
    ]
    command = [name, *operands] if name == "uv" else ["uv", "pip", *operands]
    if command[1:3] == ["pip", "install"]:
        return StartStep(Action.PIP, "", kept, (*required(command[3:]), *indexed))
    if command[1:2] not in (["run"], ["sync"]):
        return None
    added = (line for option, value in options if option in ("-w", "--with") for line in value.split(","))
    script = next((word for word in command[2:] if word.endswith(".py") and _PATH.fullmatch(word)), "")
    return StartStep(Action.UV, script, kept, (*required(added), *indexed))


def _is_plain(value: str) -> bool:
    """A URL may hold a password, and a variable's value is not known."""
    return not value or bool(_PATH.fullmatch(value))

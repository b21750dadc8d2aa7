"""Whether anything on the node creates MIG instances at boot. A reboot destroys them, though not the MIG mode."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from .drains import processes

_CREATES = re.compile(r"mig-parted\b.*\bapply|nvidia-mig-manager/service\.sh|\bmig\b.*(-cgi|--create-gpu-instance)")
# The GPU Operator's MIG manager, and NVIDIA's DRA driver, which creates instances on demand. Names are cut at 15 bytes.
_MANAGERS = ("nvidia-mig-mana", "gpu-kubelet-plu")
_ENABLED = ("systemd/system/*.wants/*", "systemd/system/*.requires/*")
_SCRIPTS = ("rc.local", "rc.d/rc.local", "crontab", "cron.d/*", "../var/spool/cron/**/root")
_UNIT_DIRECTORIES = ("systemd/system", "../usr/lib/systemd/system", "../lib/systemd/system")
_MOST_BYTES = 256 << 10
_DEPTH = 3


def is_recreated(etc: Path = Path("/etc")) -> bool:
    if any(name in _MANAGERS for _, name in processes.named()):
        return True
    commands = [line for text in _units_at_boot(etc) for line in re.findall(r"(?m)^\s*ExecStart\w*=.*", text)]
    commands += [_text_of(file) for pattern in _SCRIPTS for file in etc.glob(pattern)]
    seen: set[Path] = set()
    for _ in range(_DEPTH):  # and the scripts that they name
        if any(map(_CREATES.search, commands)):
            return True
        named = {Path(path) for text in commands for path in re.findall(r"(?<![\w.])/[\w./+-]+", text)} - seen
        commands = [_text_of(path) for path in named if path.parts[1:2] not in (("proc",), ("sys",), ("dev",))]
        seen |= named
    return any(map(_CREATES.search, commands))


def _units_at_boot(etc: Path) -> Iterator[str]:
    """Yield the text of each enabled unit with its drop-ins, and of those that it starts."""
    links = {link.name: link for pattern in _ENABLED for link in etc.glob(pattern)}
    waiting, seen = set(links), set(links)
    while waiting:
        name = waiting.pop()
        files = [*(etc / directory / name for directory in _UNIT_DIRECTORIES), links.get(name)]
        unit = next((file for file in files if file and file.exists()), None)
        parts = (unit, *sorted(etc.glob(f"systemd/system/{glob.escape(name)}.d/*.conf"))) if unit else ()
        text = "\n".join(map(_text_of, parts))
        started = set(" ".join(re.findall(r"(?m)^\s*(?:Wants|Requires|Unit)=(.*)", text)).split())
        started |= {re.sub(r"\.timer$", ".service", name)}
        waiting |= {each for each in started - seen if "/" not in each}
        seen |= started
        yield text


def _text_of(file: Path) -> str:
    """Return a script's text without its comments, or nothing for any other file."""
    try:
        is_small = file.is_file() and file.stat().st_size <= _MOST_BYTES
        text = file.read_text(errors="replace") if is_small else ""
    except OSError:
        return ""
    return "" if "\0" in text else re.sub(r"(?m)^\s*[#;].*", "", text).replace("\\\n", " ")

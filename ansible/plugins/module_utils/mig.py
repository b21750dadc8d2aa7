"""Whether anything on the node creates MIG instances at boot. A reboot destroys them, though not the MIG mode."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from .drains import processes

_CREATES = re.compile(r"mig-parted|mig-manager|(nvidia-smi|\$\{?\w+\}?)\b.*\bmig\b.*(-cgi|--create-gpu-instance)")
# The GPU Operator's MIG manager, and NVIDIA's DRA driver, which creates instances on demand. Names are cut at 15 bytes.
_MANAGERS = ("nvidia-mig-mana", "gpu-kubelet-plu")
_AT_BOOT = ("systemd/system/*.wants/*", "systemd/system/*.requires/*", "systemd/system/*.service.d/*.conf")
_AT_BOOT_TOO = ("rc.local", "rc.d/rc.local", "crontab", "cron.d/*", "../var/spool/cron/**/root")
_MOST_BYTES = 256 << 10
_DEPTH = 3


def is_recreated(etc: Path = Path("/etc")) -> bool:
    if any(name in _MANAGERS for _, name in processes.named()):
        return True
    return any(_CREATES.search(text) for text in _run_at_boot(etc))


def _run_at_boot(etc: Path) -> Iterator[str]:
    """Yield the enabled units and the like, and the scripts that they name, without what runs nothing."""
    files = {file for pattern in (*_AT_BOOT, *_AT_BOOT_TOO) for file in etc.glob(pattern)}
    seen = set(files)
    for depth in range(_DEPTH):
        texts = [text for text in map(_text_of, files) if depth == 0 or text.startswith("#!")]
        texts = [
            re.sub(r"(?m)^\s*([#;]|(After|Before|Description)=).*", "", text).replace("\\\n", " ") for text in texts
        ]
        yield from texts
        named = {Path(path) for text in texts for path in re.findall(r"(?<![\w.])/[\w./+-]+", text)}
        files = {path for path in named - seen if path.parts[1:2] not in (("proc",), ("sys",), ("dev",))}
        seen |= files


def _text_of(file: Path) -> str:
    try:
        is_small = file.is_file() and file.stat().st_size <= _MOST_BYTES
        return file.read_text(errors="replace") if is_small else ""
    except OSError:
        return ""

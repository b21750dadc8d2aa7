"""What is kept on the node of a boot that failed, since the rollback's reboot takes the kernel's log with it."""

from __future__ import annotations

import json
import shutil
import time
from typing import Any

from . import driver_state
from .programs import attempt, last_words
from .state_files import NODE_STATE

FAILURES = NODE_STATE / "failures"
_KEPT = 5
_MOST_QUOTED = 5
_SECONDS = 120


def keep(cudafloor: str) -> dict[str, Any]:
    """Save the card and the NVRM lines, and return where they are and what they say."""
    FAILURES.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in sorted(FAILURES.iterdir())[: 1 - _KEPT]:
        shutil.rmtree(old)
    directory = FAILURES / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{driver_state.loaded_version() or 'none'}"
    directory.mkdir(exist_ok=True)
    log = attempt("dmesg", seconds=_SECONDS)
    lines = [line for line in log.stdout.splitlines() if "NVRM" in line]
    said = [f"dmesg failed: {last_words(log)}"] if log.returncode else lines
    (directory / "nvrm.log").write_text("".join(f"{line}\n" for line in said), encoding="utf-8")
    check = attempt(cudafloor, "check", "--json", seconds=_SECONDS)  # its exit status is the verdict
    try:
        findings = json.loads(check.stdout)["host"].get("findings", [])
        (directory / "card.json").write_text(check.stdout, encoding="utf-8")
        fatal = [finding["message"] for finding in findings if finding["severity"] == "fatal"]
    except ValueError:
        fatal = [f"cudafloor check wrote no card: {last_words(check)}"]
    return {"directory": str(directory), "findings": fatal[:_MOST_QUOTED], "kernel_log": complaints(lines)}


def complaints(lines: list[str]) -> list[str]:
    """Return the first few lines, each once and without its time. Every boot has the line that the module loads."""
    said = (line[line.index("NVRM") :][:300] for line in lines if "NVRM: loading" not in line)
    return list(dict.fromkeys(said))[:_MOST_QUOTED]

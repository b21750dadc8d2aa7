"""Running a program, and the error that every step fails with."""

from __future__ import annotations

import os
import shutil
import subprocess

_SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


class StepError(Exception):
    """Its text goes into the report as it is."""


def _path() -> str:
    return os.pathsep.join([*os.get_exec_path(), *_SYSTEM_PATH])


def exists(program: str) -> bool:
    return shutil.which(program, path=_path()) is not None


def attempt(*command: str, cwd: str | None = None, seconds: float | None = None) -> subprocess.CompletedProcess[str]:
    """In a session of its own, so that a lost ssh connection does not stop a package manager half-way."""
    env = {**os.environ, "PATH": _path(), "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
    env["NEEDRESTART_SUSPEND"] = "1"  # it would restart services onto libraries that do not match the loaded module
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", f"no answer within {seconds:g} s")
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", str(error.strerror))


def run(*command: str, cwd: str | None = None, seconds: float | None = None, not_found: int = 0) -> str:
    """Return its output. `not_found` is the exit status by which it only says that it found nothing."""
    result = attempt(*command, cwd=cwd, seconds=seconds)
    if result.returncode not in (0, not_found):
        raise StepError(f"{os.path.basename(command[0])} failed: {last_words(result)}")
    return result.stdout


def last_words(result: subprocess.CompletedProcess[str]) -> str:
    lines = [line.strip() for line in (result.stderr.strip() or result.stdout).splitlines() if line.strip()]
    return " ".join(lines[-4:])[-600:] or f"exit status {result.returncode}"

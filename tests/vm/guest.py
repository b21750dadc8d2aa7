"""A running guest under qemu's software emulation. It reaches no network, and we reach it on loopback."""

import contextlib
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import needs
from tests.support.processes import eventually, free_port, running
from tests.vm.disk import build_disk
from tests.vm.site import GPU_SLOT

_PATIENCE_SECONDS = 180


def patiently(check, seconds=_PATIENCE_SECONDS):
    """`eventually`, with pauses: the guest's one slow CPU also answers each check."""

    def after_a_pause():
        time.sleep(0.5)
        return check()

    return eventually(after_a_pause, seconds)


class Guest:
    def __init__(self, directory):
        self.key, self.console = directory / "key", directory / "console"
        self.ssh_port, self.exporter_port = free_port(), free_port()
        options = {
            "ControlMaster": "auto",
            "ControlPath": directory / "ssh-%r",
            "ControlPersist": "yes",  # until the guest is off
            "UserKnownHostsFile": "/dev/null",
            "StrictHostKeyChecking": "no",
            "BatchMode": "yes",
            "ConnectTimeout": 60,
            "LogLevel": "ERROR",
        }
        flags = [f"-o{name}={value}" for name, value in options.items()]
        self._ssh = [needs.program("ssh"), "-F", "none", *flags, "-i", self.key, "-p", str(self.ssh_port)]

    def run(self, script, user="root"):
        """In that user's login session, over ssh."""
        command = [*self._ssh, f"{user}@127.0.0.1", f"set -e; {script}"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def __call__(self, script, user="root"):
        """The output of a script that must succeed."""
        result = self.run(script, user)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout.strip()

    @property
    def boots(self):
        """How many it has finished."""
        return len(re.findall(r"Reached target \S*multi-user", self.console.read_text(errors="replace")))

    def disconnect(self):
        """A connection that a reboot has cut would hang."""
        subprocess.run([*self._ssh, "-O", "exit", "root@127.0.0.1"], capture_output=True)

    def write(self, path, text):
        self(f"mkdir -p {Path(path).parent}; printf '%s\\n' {shlex.quote(text)} > {path}")


def _qemu_flags(guest):
    forwards = {guest.ssh_port: 22, guest.exporter_port: 10835}
    network = ",".join(f"hostfwd=tcp:127.0.0.1:{ours}-:{its}" for ours, its in forwards.items())
    return [
        *("-nodefaults", "-display", "none", "-serial", "stdio", "-m", "2G", "-accel", "tcg"),
        *("-netdev", f"user,id=net,restrict=on,{network}", "-device", "virtio-net-pci,netdev=net,romfile="),
        *("-device", f"pci-testdev,addr={GPU_SLOT}", "-device", "virtio-rng-pci"),
    ]


@contextlib.contextmanager
def booted(build=build_disk):
    needs.root()
    qemu = needs.program("qemu-system-x86_64")
    with tempfile.TemporaryDirectory(prefix="cf-") as name:  # socket paths must be short
        guest = Guest(Path(name))
        subprocess.run([needs.program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", guest.key], check=True)
        boot = build(Path(name), guest.key.with_suffix(".pub").read_text())
        with running([qemu, *_qemu_flags(guest), *boot], guest.console) as process:

            def has_booted_or_died():
                console = guest.console.read_text(errors="replace")
                assert process.poll() is not None or "multi-user.target" in console, console[-3000:]
                return True

            patiently(has_booted_or_died, 900)
            assert process.poll() is None, guest.console.read_text(errors="replace")[-3000:]
            yield guest

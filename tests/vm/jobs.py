"""The ways in which the guest runs cuda_job.c. On its R570 driver, CUDA 12 meets the floor and CUDA 13 does not."""

from tests.fleet_nodes.drivers import LIBRARIES

_MOUNTS = ("/run/jobs", "/run/stand-in", f"/{LIBRARIES}/libcuda.so.1")
_DEVICES = " ".join(f"--device /dev/{name}" for name in ("nvidia0", "nvidiactl", "nvidia-uvm"))
_FILES = "--network none " + " ".join(f"--volume {path}:{path}:ro" for path in _MOUNTS)


class Jobs:
    """Jobs by name. Each runs until it is told to exit."""

    def __init__(self, guest):
        self._guest = guest

    def command(self, name, cuda):
        return f"/opt/cuda{cuda}/cuda-job /run/jobs/{name}"

    def exit(self, name, status, last_words=""):
        """The job exits within two seconds, and so does each later start of it, until `keep_running`."""
        self._guest(f"echo {status} {last_words} > /run/jobs/{name}")

    def keep_running(self, name):
        self._guest(f"rm /run/jobs/{name}")


class Containers(Jobs):
    """Those of one user's Docker or Podman."""

    def __init__(self, guest, client, user="root", flags=""):
        super().__init__(guest)
        self._client, self._user, self._flags = client, user, flags

    def __call__(self, arguments):
        return self._guest(f"{self._client} {arguments}", self._user)

    def import_images(self):
        for cuda in (12, 13):
            self(f"import /opt/cuda{cuda}.tar cuda{cuda}:1")

    def start(self, name, cuda, flags="", stage="", devices=_DEVICES):
        job = f"cuda{cuda}:1 cuda-job /run/jobs/{name} {stage}"
        self(f"run --detach --name {name} {_FILES} {devices} {self._flags} {flags} {job}")

    def remove_all(self):
        self._guest(f"{self._client} ps --all --quiet | xargs --no-run-if-empty {self._client} rm --force", self._user)


class Services(Jobs):
    """System services, each with a unit file of its own."""

    def start(self, name, cuda, *settings):
        unit = "\n".join(["[Service]", f"ExecStart={self.command(name, cuda)}", *settings])
        self._guest.write(f"/run/systemd/system/{name}.service", unit)
        self._guest(f"systemctl start --no-block {name}")

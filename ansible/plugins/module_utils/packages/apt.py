"""Driver packages on Debian and Ubuntu."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..programs import StepError, attempt, last_words, run
from . import driver_set
from .driver_set import SystemPackage
from .package_manager import POOL, NotFetched, SavedSet, Solution, units_among

_NO_CACHE = ("-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=")
_CHANGE = ("--yes", "--allow-downgrades", "--allow-change-held-packages", "--ignore-hold", "--no-install-recommends")
_LOCK_SECONDS = 900  # unattended-upgrades may be at work, most of all just after a boot
_STATUS = Path("/var/lib/dpkg/status")


class Apt:
    def __init__(self, scratch: Path) -> None:
        """Its package lists and pins live in `scratch`, so that looking changes nothing."""
        self._scratch = scratch
        for directory in ("lists/partial", "archives/partial", "pins", "nothing/partial"):
            (scratch / directory).mkdir(parents=True)
        self._native = ("all", run("dpkg", "--print-architecture").strip())
        self._offered: list[SystemPackage] | None = None
        self.complaints: list[str] = []
        self._online = (
            f"-oDir::State::Lists={scratch}/lists",
            f"-oDir::Cache={scratch}",
            f"-oDir::Cache::pkgcache={scratch}/pkgcache.bin",
            f"-oDir::Etc::PreferencesParts={scratch}/pins",
            "-oAPT::Sandbox::User=root",
        )
        nothing = f"{scratch}/nothing"
        self._offline = ("-oDir::Etc::SourceList=/dev/null", f"-oDir::Etc::SourceParts={nothing}", *_NO_CACHE)

    def _name(self, name: str, architecture: str) -> str:
        return name if architecture in self._native else f"{name}:{architecture}"

    def installed(self) -> list[SystemPackage]:
        automatic = set(run("apt-mark", *self._offline, "showauto").split())
        listing = run("dpkg-query", "-W", "-f", "${Package} ${Architecture} ${Version} ${Status}\n")
        packages = []
        for row in map(str.split, listing.splitlines()):
            if row[-1] not in ("not-installed", "config-files"):
                name = self._name(row[0], row[1])
                packages.append(SystemPackage(name, row[2], automatic=name in automatic, held=row[3] == "hold"))
        return packages

    def owner(self, path: str) -> str | None:
        # With /lib merged into /usr, dpkg knows a file by whichever of its two paths the package used.
        listing = run("dpkg-query", "--search", path, re.sub("^/usr", "", path), not_found=1)
        found = re.search(r"(?m)^([^\s:,]+)\S*: /", listing)
        return found[1] if found else None

    def offered(self) -> list[SystemPackage]:
        if self._offered is None:
            self._offered = self._fetch_offered()
        return self._offered

    def _fetch_offered(self) -> list[SystemPackage]:
        for known in Path("/var/lib/apt/lists").glob("*_*"):
            shutil.copy2(known, self._scratch / "lists", follow_symlinks=False)
        # One dead repository need not be ours. If it is, the version will not be found or not download.
        update = attempt("apt-get", *self._online, "update")
        unreached = re.findall(r"(?m)^W: (Failed to fetch .*)", update.stderr)  # for these it exits with 0
        if update.returncode or unreached:
            self.complaints.append(f"apt-get update failed: {_cause(update) if update.returncode else unreached[0]}")
        policy = run("apt-cache", *self._online, "policy")
        origins = dict(re.findall(r"(?m)^ *-?\d+ (.+)\n +release (?:.*,)?o=([^,\n]*)", policy))
        # A pattern, since Ubuntu has more of these names than a command line holds. It spans all architectures.
        listing = run("apt-cache", *self._online, "policy", f'?name("{driver_set.FAMILY.pattern}")')
        offered = [
            SystemPackage(name, version, origins.get(where, where.split()[0]))
            for name, version, where in _version_tables(listing)
        ]
        if self.complaints and not offered:
            raise StepError(self.complaints[0])
        return offered

    def check_supported(self, driver: Sequence[SystemPackage]) -> None:
        return

    def solve(
        self, wanted: Sequence[SystemPackage], leaving: Sequence[SystemPackage], version: str, origin: str
    ) -> Solution:
        self._pin([package for package in self.offered() if (package.origin, package.driver) == (origin, version)])
        request = [
            *(f"{p.name}={p.version}" if p.version else p.name for p in wanted),
            *(f"{p.name}-" for p in leaving),
        ]
        return _solution(attempt("apt-get", *self._online, "--simulate", *_CHANGE, "install", *request), version)

    def _pin(self, packages: Sequence[SystemPackage]) -> None:
        """Dependencies are written with >=, and would bring the newest branch. For apt the first pin counts."""
        for own in Path("/etc/apt/preferences.d").glob("*"):
            with contextlib.suppress(FileExistsError):
                (self._scratch / "pins" / own.name).symlink_to(own)
        pins = (f"Package: {p.name}\nPin: version {p.version}\nPin-Priority: 1001\n\n" for p in packages)
        (self._scratch / "pins/00-00-cudafloor").write_text("".join(pins))

    def save(self, packages: Sequence[SystemPackage], directory: Path) -> list[Path]:
        directory.mkdir(parents=True, exist_ok=True)
        files, lacking, causes = [], [], []
        for package in packages:
            try:
                files.append(_file_of(package, directory, POOL) or self._fetch(package, directory))
            except StepError as error:
                causes.append(str(error))
                lacking.append(package)
        if causes:
            raise NotFetched(lacking, "; ".join([causes[0], *self.complaints]))
        return files

    def way_to_fetch(self, packages: Sequence[SystemPackage]) -> str:
        """Canonical's archive drops old versions, and its snapshot of the day on which each was installed has them."""
        if not any(package.origin == "Ubuntu" for package in self.offered()):
            return f"Put their files in {POOL}"
        snapshots: dict[str, list[SystemPackage]] = {}
        for package in sorted(packages, key=_installed_at):
            day = _installed_at(package)[:8]
            snapshot = next((each for each in snapshots if each.startswith(day)), _installed_at(package))
            snapshots.setdefault(snapshot, []).append(package)
        commands = [f"mkdir -p {POOL}", f"cd {POOL}"]
        for snapshot, group in snapshots.items():
            apt, wanted = f"apt-get -o APT::Snapshot={snapshot}", " ".join(f"{p.name}={p.version}" for p in group)
            commands += [f"{apt} update", f"{apt} download {wanted}"]
        return (
            "To fetch them from Canonical's snapshots, which on 22.04 need [snapshot=yes] in sources.list, run as root:"
            f" {' && '.join(commands)}"
        )

    def _fetch(self, package: SystemPackage, directory: Path) -> Path:
        source = _file_of(package, Path("/var/cache/apt/archives"))
        if source is None:
            fetch = ("apt-get", *self._online, "download", f"{package.name}={package.version}")
            result = attempt(*fetch, cwd=str(self._scratch))
            source = _file_of(package, self._scratch)
            if result.returncode or source is None:
                raise StepError(_cause(result))
        shutil.copy(source, directory / ".unfinished")
        if source.parent == self._scratch:
            source.unlink()
        return (directory / ".unfinished").replace(directory / source.name)

    def units_of(self, package: SystemPackage) -> set[str]:
        return units_among(run("dpkg-query", "--listfiles", self._in_full(package)))

    def _in_full(self, package: SystemPackage) -> str:
        """dpkg fails on a plain name that two architectures share."""
        names = run("dpkg-query", "-W", "-f", "${Package} ${Architecture}\n", package.name).splitlines()
        return next(":".join(each.split()) for each in names if self._name(*each.split()) == package.name)

    def units_in(self, file: Path) -> set[str]:
        return units_among(run("dpkg-deb", "--contents", str(file)))

    def simulate(
        self, saved: SavedSet, files: Sequence[Path], start: tuple[SavedSet, Sequence[Path]] | None
    ) -> list[str]:
        names, options = {package.name for package in self.installed()}, []
        if start:
            names |= {package.name for package in start[0].packages}
            options = [f"-oDir::State::status={self._status_after(*start)}"]
        request = [*map(str, files), *(f"{name}-" for name in saved.absent if name in names)]
        trial = attempt("apt-get", *self._offline, *options, "--simulate", *_CHANGE, "install", *request)
        return _solution(trial, saved.version).removed

    def _status_after(self, saved: SavedSet, files: Sequence[Path]) -> Path:
        """dpkg's list of packages, as it would be."""
        replaced = {*saved.absent, *(package.name for package in saved.packages)}
        stanzas = []
        for stanza in _STATUS.read_text(errors="replace").strip().split("\n\n"):
            fields = dict(re.findall(r"(?m)^(Package|Architecture): (.*)", stanza))
            if self._name(fields.get("Package", ""), fields.get("Architecture", "all")) not in replaced:
                stanzas.append(stanza)
        stanzas += [f"Status: install ok installed\n{run('dpkg-deb', '--field', str(file)).strip()}" for file in files]
        (self._scratch / "status").write_text("\n\n".join(stanzas) + "\n", encoding="utf-8")
        return self._scratch / "status"

    def finish_interrupted(self) -> None:
        """It fails while a package lacks what it depends on, and the install that follows puts that right."""
        _patiently("dpkg", "--configure", "--pending", "--force-confold")

    def install(self, saved: SavedSet) -> None:
        leaving = [package.name for package in self.installed() if package.name in saved.absent]
        request = [*(str(POOL / file) for file in saved.files), *(f"{name}-" for name in leaving)]
        keep_configs = "-oDPkg::Options::=--force-confold"
        _check(_patiently("apt-get", *self._offline, keep_configs, *_CHANGE, "--reinstall", "install", *request))
        self._mark("hold", [p for p in saved.packages if p.held])
        self._mark("unhold", [p for p in saved.packages if not p.held])
        self._mark("auto", [p for p in saved.packages if p.automatic])
        self._mark("manual", [p for p in saved.packages if not p.automatic])
        # A removed package keeps its files in /etc, and a pin of the old branch must not outlive it.
        for pinning in (name for name in saved.absent if "pinning" in name):
            _check(_patiently("dpkg", "--purge", pinning))

    def hold(self, packages: Sequence[SystemPackage]) -> None:
        self._mark("hold", packages)

    def unhold(self, packages: Sequence[SystemPackage]) -> None:
        self._mark("unhold", packages)

    def _mark(self, mark: str, packages: Sequence[SystemPackage]) -> None:
        if packages:
            _check(_patiently("apt-mark", *self._offline, mark, *(package.name for package in packages)))


def _version_tables(listing: str) -> Iterator[tuple[str, str, str]]:
    """Yield each name, version and index from `apt-cache policy`, which lists the newest version first."""
    name = version = ""
    for line in listing.splitlines():
        words = line.replace("***", "").split()
        if not line.startswith(" "):
            name = line[:-1]
        elif line.endswith(" Packages"):
            yield name, version, line.split(None, 1)[1]
        elif len(words) >= 2 and re.fullmatch(r"-?\d+", words[1]):
            version = words[0]


def _installed_at(package: SystemPackage) -> str:
    """Return the time as a snapshot's name. dpkg writes a package's list of files when it unpacks it."""
    name = package.name.partition(":")[0]
    lists = [*_STATUS.with_name("info").glob(f"{name}.list"), *_STATUS.with_name("info").glob(f"{name}:*.list")]
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(min((file.stat().st_mtime for file in lists), default=None)))


def _patiently(*command: str) -> subprocess.CompletedProcess[str]:
    """Tries again while another program has dpkg's lock. Of these commands only apt-get could wait by itself."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        result = attempt(*command)
        is_locked = result.returncode and re.search(r"Could not get lock|locked by another process", result.stderr)
        if not is_locked or time.monotonic() > deadline:
            return result
        time.sleep(1)


def _cause(result: subprocess.CompletedProcess[str]) -> str:
    """dpkg says what went wrong on standard output, and apt then adds warnings and that dpkg has failed."""
    unmet = " ".join(result.stdout.partition("unmet dependencies:")[2].split())
    said = f"{result.stdout}\n{result.stderr}"
    errors = re.findall(r"(?m)^(?:Error!|dpkg: error|E: (?!Sub-process)).*(?:\n .*)?", said)
    return (unmet or " ".join(" ".join(errors[:3]).split()))[:600] or last_words(result)


def _check(result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode:
        raise StepError(f"{result.args[0]} failed: {_cause(result)}")


def _solution(trial: subprocess.CompletedProcess[str], version: str) -> Solution:
    if trial.returncode:
        raise StepError(f"apt cannot install {version}: {_cause(trial)}")
    arriving = [SystemPackage(*found) for found in re.findall(r"(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)", trial.stdout)]
    removed = re.findall(r"(?m)^Remv (\S+)", trial.stdout)
    staying = {package.name for package in arriving}
    return Solution(arriving, [name for name in removed if name not in staying])


def _file_of(package: SystemPackage, *directories: Path) -> Path | None:
    name, _, foreign = package.name.partition(":")
    pattern = f"{name}_{package.version.replace(':', '%3a')}_{foreign or '*'}.deb"
    files = (file for directory in directories for file in sorted(directory.glob(pattern)))
    return next((file for file in files if foreign or not file.name.endswith("_i386.deb")), None)

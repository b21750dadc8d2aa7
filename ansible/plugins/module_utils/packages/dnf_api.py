"""Asks dnf's own API. It runs as a script under the system's Python, which has the bindings and may be 3.6."""

import json
import shutil
import sys
from typing import Any, Dict, List, Optional

_NAMES = ["*nvidia*", "cuda-drivers*", "libnv*", "libXNVCtrl*", "nvlink*", "nvlsm"]


def _base(online: bool = False, see_all_of: str = "", refresh: bool = False, root: Optional[str] = None) -> Any:
    """An enabled module stream hides the other branches, except in the repositories that match `see_all_of`."""
    import dnf

    base = dnf.Base()
    base.conf.read()
    base.conf.substitutions.update_from_etc("/")
    base.conf.install_weak_deps = base.conf.clean_requirements_on_remove = False
    base.conf.disable_excludes = ["main"]  # some sites hold the driver with `exclude` in dnf.conf
    if root:
        base.conf.installroot = root
        base.conf.prepend_installroot("persistdir")
    if online:
        base.init_plugins(disabled_glob=["versionlock"])
        base.pre_configure_plugins()
        base.read_all_repos()
        base.configure_plugins()
        for repo in base.repos.get_matching(see_all_of):
            repo.module_hotfixes = True
            if refresh:
                repo.metadata_expire = 0
    base.fill_sack(load_available_repos=online)
    return base


def _row(package: Any) -> Dict[str, Any]:
    """As `SystemPackage` has it."""
    name = package.name + (":i686" if package.arch == "i686" else "")
    return {"name": name, "version": f"{package.epoch}:{package.version}-{package.release}"}


def _matches(query: Any, row: Dict[str, Any]) -> List[Any]:
    named = query.filter(name=row["name"].partition(":")[0], arch__neq="src")
    return [each for each in named if _row(each) == {"name": row["name"], "version": row["version"]}]


def _find(query: Any, row: Dict[str, Any]) -> Any:
    found = _matches(query, row)
    if not found:
        raise LookupError(f"no repository has {row['name']} {row['version']}")
    return min(found, key=lambda package: package.reponame != row.get("origin"))


def installed() -> List[Dict[str, Any]]:
    """A package from a module's profile has the reason `group`. It was asked for, and autoremove must keep it."""
    with _base() as base:
        automatic = ("dependency", "weak-dependency")
        return [dict(_row(each), automatic=each.reason in automatic) for each in base.sack.query().installed()]


def offered() -> List[Dict[str, Any]]:
    with _base(online=True, see_all_of="*", refresh=True) as base:
        rows = []
        for package in sorted(base.sack.query().available().filter(name__glob=_NAMES, arch__neq="src"), reverse=True):
            suffix = ":i686" if package.arch == "i686" else ""
            replaces = {str(each).split()[0] + suffix for each in package.obsoletes + package.provides}
            rows.append(
                dict(_row(package), origin=package.reponame, replaces=sorted(replaces - {package.name + suffix}))
            )
        return rows


def _resolved(base: Any, arriving: List[Any], leaving: List[Dict[str, Any]]) -> Dict[str, Any]:
    present = base.sack.query().installed()
    for package in arriving:
        if _row(package) not in map(_row, present.filter(name=package.name)):
            base.package_install(package, strict=True)
    for row in leaving:
        base.package_remove(_find(present, row))
    base.resolve(allow_erasing=True)
    added = [dict(_row(package), origin=package.reponame) for package in base.transaction.install_set]
    staying = {row["name"] for row in added + [_row(package) for package in arriving]}
    return {
        "arriving": added,
        "removed": sorted({_row(each)["name"] for each in base.transaction.remove_set} - staying),
    }


def solve(
    wanted: List[Dict[str, Any]], leaving: List[Dict[str, Any]], origin: str, others: List[str]
) -> Dict[str, Any]:
    """`others` are the driver's other versions, which a dependency with >= would otherwise bring."""
    with _base(online=True, see_all_of=origin) as base:
        base.sack.add_excludes(base.sack.query().available().filter(reponame=origin, version=others))
        return _resolved(base, [_find(base.sack.query(), row) for row in wanted], leaving)


def transact(files: List[str], leaving: List[Dict[str, Any]], commit: bool, root: Optional[str]) -> Dict[str, Any]:
    with _base(root=root) as base:
        solution = _resolved(base, base.add_remote_rpms(files), leaving)
        if commit and len(base.transaction):
            base.do_transaction()
        return solution


def download(row_of_each: List[Dict[str, Any]], directory: str) -> List[Dict[str, Any]]:
    """Download them all, or else return those that no repository has.

    dnf checks the signature neither of what it only downloads, nor of a file that it is given.
    """
    with _base(online=True, see_all_of="*") as base:
        available = base.sack.query().available()
        gone = [row for row in row_of_each if not _matches(available, row)]
        if gone:
            return gone
        packages = [_find(available, row) for row in row_of_each]
        base.download_packages(packages)
        for package in packages:
            name = f"{package.name}-{package.version}-{package.release}.{package.arch}.rpm"
            if base.package_signature_check(package)[0]:
                raise LookupError(f"{name} is not signed by a key that rpm has imported")
            shutil.copy(package.localPkg(), f"{directory}/{name}")
    return []


def main() -> None:
    """The question and the answer are in a file, since plugins and scriptlets print."""
    import dnf.exceptions

    with open(sys.argv[1], encoding="utf-8") as file:
        function, arguments = json.load(file)
    try:
        answer = {"result": globals()[function](*arguments)}
    except (dnf.exceptions.Error, LookupError) as error:
        answer = {"error": " ".join(str(error).split())}
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main()

"""Runs the node's half of a step on a node, without Ansible, which makes it quick enough for many cases."""

import json
import shutil
import tempfile
from pathlib import Path

from plugins.plugin_utils.release_archive import release_for

from tests.ansible.controller import COLLECTION

PURGE = "apt-get purge -y --allow-change-held-packages '*nvidia*' >/dev/null"
_RELEASES = tempfile.TemporaryDirectory(prefix="releases-")
_CALL = """
import json, sys
from module_utils import node_steps, programs
try:
    print(json.dumps(getattr(node_steps, sys.argv[1])(**json.load(open("arguments")))))
except programs.StepError as error:
    print(json.dumps({"error": str(error)}))
"""


def step(node, name, **arguments):
    if not (node.hardware / "module_utils").exists():
        shutil.copytree(COLLECTION / "plugins/module_utils", node.hardware / "module_utils")
        (node.hardware / "call.py").write_text(_CALL)
    (node.hardware / "arguments").write_text(json.dumps(arguments))
    return json.loads(node(f"cd /hardware; python3 call.py {name}"))


def release_on(node):
    """This checkout's cudafloor, unpacked there by the role's own code."""
    platform = step(node, "describe")["platform"]
    release = release_for(platform, Path(_RELEASES.name))
    source = {"release": release.name, "python": platform["python"]}
    if release.name not in platform["releases"]:
        shutil.copy(release.archive, node.hardware / "release.zip")
        step(node, "unpack", archive="release.zip", **source)
    return source


def hardware(node):
    return step(node, "hardware", **release_on(node), archive=None)


def prepare(node, version, **given):
    usual = {"renames": {}, "hardware": hardware(node), "free_mb": {}, "keep": True, "way_back": True}
    usual["recorded"] = []
    return step(node, "prepare", version=version, **usual | given)


def install(node, saved, services=()):
    given = {"traits": {"services": services}, "version": saved["version"], "chosen": None, "fallback": None}
    return step(node, "install", saved=saved, **given, **release_on(node))


def upgrade(node, version, **given):
    """Returns the way back."""
    sides = prepare(node, version, **given)
    assert "error" not in sides, sides["error"]
    assert install(node, sides["after"]) == {}
    return sides["before"]


def apt_state(node):
    """Every installed package with its version and its hold, and which are marked automatic."""
    listing = node("dpkg-query -W -f '${Package} ${Version} ${Status}\n' | grep -v 'config-files$\\|not-installed$'")
    return listing.splitlines(), node("apt-mark showauto").split()


def build_and_install(node, name, version, fields=""):
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nDescription: x\n{fields}\n"
    (node.hardware / "control").write_text(control.rstrip() + "\n")
    node("rm -rf /t; mkdir -p /t/DEBIAN; cp /hardware/control /t/DEBIAN; dpkg-deb -b /t /t.deb; dpkg -i /t.deb")

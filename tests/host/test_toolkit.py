import pytest

from cudafloor.host.toolkit import toolkit_modes
from cudafloor.system.paths import Paths


@pytest.mark.parametrize(
    ("version", "config", "has_docker", "modes"),
    [
        (None, None, True, ["none"]),
        ("1.17.8", "", False, ["legacy"]),
        ("1.18.0", "", False, ["cdi"]),
        ("1.18.0", "", True, ["cdi", "legacy"]),
        ("1.17.8", '[nvidia-container-runtime]\nmode = "cdi"', True, ["cdi"]),
        ("1.18.0", '[nvidia-container-runtime]\nmode = "legacy"', False, ["legacy"]),
        ("1.17.8", "disable-require = true", True, ["cdi"]),
        ("1.18.0", "[features]\ndisable-cuda-compat-lib-hook = true", False, ["none"]),
        ("1.18.0", "[nvidia-container", False, []),
    ],
)
def test_the_modes_follow_from_the_config_and_the_version(root, version, config, has_docker, modes):
    if config is not None:
        root.file("/etc/nvidia-container-runtime/config.toml", config)
    if has_docker:
        root.file("/usr/bin/dockerd")
    assert list(toolkit_modes(Paths(rootfs=str(root.path)), version, has_cdi_specs=False)) == modes

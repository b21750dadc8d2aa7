"""CDI specs name the driver's libraries by version, and a stale one stops every container from starting."""

from __future__ import annotations

import re
from pathlib import Path

from .programs import StepError, attempt, last_words

_DIRECTORIES = (Path("/etc/cdi"), Path("/var/run/cdi"))
_SECONDS = 120
# How each value of `--device-name-strategy` names a GPU or a MIG instance: pkg/nvcdi/namer.go of NVIDIA's toolkit.
_NAMES = {"index": r"\d+(:\d+)?", "type-index": r"gpu\d+|mig\d+:\d+", "uuid": r"(GPU|MIG)-.+"}
_USUAL_NAMES = ["index", "uuid"]
_VARIABLE = "NVIDIA_CTK_CDI_GENERATE_"


def refresh(version: str, has_new_devices: bool = False) -> None:
    # From toolkit 1.18. It writes only its own file, and if it is absent or fails, that file is regenerated below.
    attempt("systemctl", "restart", "nvidia-cdi-refresh.service")
    for spec, text in (_specs() if has_new_devices else _stale_specs(version)).items():
        result = attempt(*command_for(spec, text), seconds=_SECONDS)
        if result.returncode:
            raise StepError(f"cannot refresh {spec}: nvidia-ctk failed: {last_words(result)}")
    for spec in _stale_specs(version):
        raise StepError(f"{spec} still names another driver's libraries")


def command_for(spec: Path, text: str) -> list[str]:
    """Return the command that writes the spec again, with the options that its text shows.

    The newer options are given as variables, which a toolkit that lacks them ignores.
    """
    variables = []
    if "additionalGids" not in text:  # toolkit 1.19 adds them, and Podman 4 then ignores the whole file
        variables.append(f"{_VARIABLE}FEATURE_FLAGS=no-additional-gids-for-device-nodes")
    if "enable-cuda-compat" not in text:  # that hook changes which libcuda a container loads
        variables.append(f"{_VARIABLE}DISABLED_HOOKS=enable-cuda-compat")
    names = re.findall(r"""\bname"?:\s*["']?([^\s"',]+)""", text)
    if names and "all" not in names:
        variables.append(f"{_VARIABLE}NO_ALL_DEVICE=true")
    strategies = [each for each, pattern in _NAMES.items() if any(re.fullmatch(pattern, name) for name in names)]
    flags = [] if strategies == _USUAL_NAMES else [f"--device-name-strategy={each}" for each in strategies]
    return ["env", *variables, "nvidia-ctk", "cdi", "generate", f"--output={spec}", *flags]


def _specs() -> dict[Path, str]:
    files = (file for directory in _DIRECTORIES for file in sorted(directory.glob("*")) if file.is_file())
    texts = {file: file.read_text(errors="replace") for file in files if file.suffix in (".yaml", ".json")}
    return {file: text for file, text in texts.items() if re.search(r"kind\W+nvidia\.com/gpu", text)}


def _stale_specs(version: str) -> dict[Path, str]:
    def is_stale(text: str) -> bool:
        return bool(set(re.findall(r"libcuda\.so\.(\d+\.[\d.]+)", text)) - {version})

    return {spec: text for spec, text in _specs().items() if is_stale(text)}

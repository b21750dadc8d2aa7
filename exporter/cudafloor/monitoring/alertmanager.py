"""The example configuration for Alertmanager."""

from __future__ import annotations

import re

from cudafloor import shipped
from cudafloor.monitoring.settings import AlertSettings

_LABEL_LIST = re.compile(r"(?m)^( *(?:group_by|equal): )\[(.*)\]$")


def alertmanager_config(settings: AlertSettings) -> str:
    """The example, with the site's `fleet_labels` in place of `cluster`. Its comments are kept."""

    def for_site(line: re.Match[str]) -> str:
        labels = [new for old in line[2].split(", ") for new in (settings.fleet_labels if old == "cluster" else [old])]
        return f"{line[1]}[{', '.join(dict.fromkeys(labels))}]"

    return _LABEL_LIST.sub(for_site, shipped.path("alerts/alertmanager.yml").read_text(encoding="utf-8"))

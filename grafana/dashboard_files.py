"""The dashboards as the JSON that Grafana imports."""

from __future__ import annotations

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.fleet import fleet
from grafana.node import node


def dashboard_files() -> dict[str, str]:
    """Each file's text, by its name."""
    files = {}
    for board in (fleet().build(), node().build()):
        for number, panel in enumerate(board.panels or (), 1):
            panel.id_val = number
        files[f"{board.uid}.json"] = json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
    return files

"""Read, judge and write a compatibility card.

These names are the whole Python API. Every submodule is private and may change.
"""

from __future__ import annotations

import importlib

from cudafloor._version import __version__

TYPE_CHECKING = False  # the NVML child does without `typing`
if TYPE_CHECKING:
    from cudafloor.card.api import judge, with_driver
    from cudafloor.card.codec import dump_card, load_card, parse_card
    from cudafloor.card.document import Card
    from cudafloor.inputs.errors import InputError

__all__ = [
    "Card",
    "InputError",
    "__version__",
    "dump_card",
    "judge",
    "load_card",
    "parse_card",
    "with_driver",
]

# Imported on first use, so that the exporter's short-lived children start fast.
_HOMES = {
    "Card": "card.document",
    "InputError": "inputs.errors",
    "dump_card": "card.codec",
    "judge": "card.api",
    "load_card": "card.codec",
    "parse_card": "card.codec",
    "with_driver": "card.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

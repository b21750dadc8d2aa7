"""Reads cudafloor's own YAML files, in which every value is text.

Importing PyYAML and parsing the tables would add a sixth to the time of a `check`. So the parsed form is kept in
`__pycache__`, as Python keeps its bytecode, and is used for as long as the file's content is the same.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any


def read_own_yaml(path: str) -> Any:
    with open(path, encoding="utf-8") as file:
        text = file.read()
    cache = os.path.join(os.path.dirname(path), "__pycache__", f"{os.path.basename(path)}.json")
    with contextlib.suppress(OSError, ValueError), open(cache, "rb") as stored:
        source, data = json.load(stored)
        if source == text:
            return data
    import yaml

    data = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    if not sys.dont_write_bytecode:
        with contextlib.suppress(OSError), open(cache, "w") as file:  # one that is half written is no JSON
            json.dump([text, data], file)
    return data

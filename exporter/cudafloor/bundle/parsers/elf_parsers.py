"""For sources that see each file only once, such as a wheel or an image's layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.cuda_use import cuda_use
from cudafloor.bundle.parsers.elf import has_sections, is_elf
from cudafloor.bundle.parsers.fatbin import built_with, gpu_code
from cudafloor.bundle.parsers.linkage import linkage
from cudafloor.bundle.parsers.nvidia_binaries import compat_note
from cudafloor.bundle.parsers.symbols import cuda_symbols, defined_symbols, framework_symbols

ELF_PARSERS: tuple[Callable[[Blob], Any], ...] = (
    is_elf,
    has_sections,
    cuda_use,
    linkage,
    gpu_code,
    built_with,
    compat_note,
    defined_symbols,
    cuda_symbols,
    framework_symbols,
)
"""The cheap parsers that may be run on any ELF file."""

"""The metrics' bytes in each form that a scraper may ask for, made before it asks."""

from __future__ import annotations

import re
import struct
import zlib
from typing import NamedTuple

_TEXT = "text/plain; version=0.0.4; charset=utf-8"
_OPENMETRICS = "application/openmetrics-text; version=1.0.0; charset=utf-8"
_END = b"# EOF\n"
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # RFC 1952


class Part(NamedTuple):
    """Whole metric families. The card's are many and change seldom, so they are compressed on their own."""

    text: bytes = b""
    deflated: bytes = b""
    checksum: int = 0

    @classmethod
    def of(cls, text: bytes) -> Part:
        return cls(text, _deflate(text, zlib.Z_FULL_FLUSH), zlib.crc32(text))


class Body(NamedTuple):
    chunks: tuple[bytes, ...]
    content_type: str
    is_gzipped: bool


class Exposition(NamedTuple):
    card: Part
    health: bytes

    def body(self, accept: str = "", accept_encoding: str = "") -> Body:
        # For gauges, the two formats differ only in that last line.
        is_open = _quality(accept, "application/openmetrics-text") > _quality(accept, "text/plain")
        tail, kind = (self.health + _END, _OPENMETRICS) if is_open else (self.health, _TEXT)
        if not _quality(accept_encoding, "gzip"):
            return Body((self.card.text, tail), kind, False)
        trailer = struct.pack("<II", zlib.crc32(tail, self.card.checksum), len(self.card.text) + len(tail))
        return Body((_GZIP_HEADER, self.card.deflated, _deflate(tail, zlib.Z_FINISH) + trailer), kind, True)


def _deflate(text: bytes, mode: int) -> bytes:
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(text) + compressor.flush(mode)


def _quality(header: str, name: str) -> float:
    offers = (offer for offer in header.lower().split(",") if offer.partition(";")[0].strip() == name)
    weights = (re.search(r";\s*q=([01](?:\.[0-9]*)?)", offer) for offer in offers)
    return max((float(weight[1]) if weight else 1.0 for weight in weights), default=0.0)

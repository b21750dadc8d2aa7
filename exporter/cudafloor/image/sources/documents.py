"""An image's JSON documents: https://github.com/opencontainers/image-spec/blob/main/spec.md"""

from __future__ import annotations

import hashlib
import re
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from cudafloor.facts.host import architecture_named
from cudafloor.inputs.errors import InputError

_T = TypeVar("_T")
Digest = Annotated[str, msgspec.Meta(pattern=r"\A(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})\Z")]
MAX_DOCUMENT_BYTES = 4 << 20  # what registries and skopeo allow
_DEFAULT_VARIANTS = {"amd64": "v1", "arm64": "v8"}


class NoSuchPlatform(InputError):
    """An index of images has none for the wanted platform."""


class ImagePlatform(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    @classmethod
    def named(cls, text: str) -> ImagePlatform:
        if not re.fullmatch(r"\w+/\w+(/[\w.]+)?", text, re.ASCII):
            raise InputError(f"--platform: {text[:40]!r} is not a platform such as linux/amd64")
        system, architecture, *variant = text.lower().split("/")
        return cls(system, architecture_named(architecture), *variant)

    def admits(self, other: ImagePlatform) -> bool:
        variant = other.variant or _DEFAULT_VARIANTS.get(other.architecture)
        return (self.os, self.architecture) == (other.os, other.architecture) and self.variant in ("", variant)

    def __str__(self) -> str:
        return "/".join(filter(None, (self.os, self.architecture, self.variant)))


class Descriptor(msgspec.Struct, frozen=True, rename="camel"):
    digest: Digest
    size: Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]
    media_type: str = ""
    platform: ImagePlatform | None = None
    annotations: dict[str, str] | None = None


class Manifest(msgspec.Struct, frozen=True):
    """One image, or with `manifests` an index of them."""

    manifests: tuple[Descriptor, ...] | None = None
    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] | None = None


class ImageProcess(msgspec.Struct, frozen=True, rename="pascal"):
    env: tuple[str, ...] | None = None
    entrypoint: tuple[str, ...] | None = None
    cmd: tuple[str, ...] | None = None
    working_dir: str | None = None
    user: str | None = None


class RootFilesystem(msgspec.Struct, frozen=True):
    diff_ids: tuple[Digest, ...] | None = None


class ImageConfig(ImagePlatform, frozen=True):
    config: ImageProcess | None = None
    rootfs: RootFilesystem = RootFilesystem()


class Layer(NamedTuple):
    digest: str
    size: int | None
    """Of the bytes that its source hands out."""
    is_diff_id: bool = False
    """The digest is that of the tar archive, however the source has compressed it."""


def layers_of(manifest: Manifest) -> list[Layer]:
    for layer in manifest.layers or ():
        if ".tar" not in layer.media_type or layer.media_type.endswith("+encrypted"):
            raise InputError(f"it has a layer of type {layer.media_type[:80]!r}, which is not a plain tar archive")
    return [Layer(layer.digest, layer.size) for layer in manifest.layers or ()]


def parse(data: bytes, kind: type[_T], what: str, digest: str | None = None) -> _T:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{what} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB")
    if digest and hashlib.new(digest.partition(":")[0], data).hexdigest() != digest.partition(":")[2]:
        raise InputError(f"{what} does not match its digest {digest}")
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{what} is not valid: {error}") from error

"""`oci:DIR[:NAME]`: https://github.com/opencontainers/image-spec/blob/main/image-layout.md"""

from __future__ import annotations

from collections.abc import Sequence

from cudafloor.image.sources.documents import (
    Descriptor,
    ImageConfig,
    ImagePlatform,
    Manifest,
    NoSuchPlatform,
    layers_of,
)
from cudafloor.image.sources.source import ImageSource
from cudafloor.image.sources.stores import Store
from cudafloor.inputs.errors import InputError

_NAME = "org.opencontainers.image.ref.name"
_MAX_NESTING = 4


def image_in(store: Store, name: str, platform: ImagePlatform) -> ImageSource:
    listed = _named(store.document("index.json", Manifest, "index.json").manifests or (), name)
    chosen = listed[0] if len(listed) == 1 else _for_platform(listed, platform)
    for _ in range(_MAX_NESTING):
        manifest = store.document(_blob(chosen.digest), Manifest, "its manifest", chosen.digest)
        if manifest.manifests is None:
            break
        chosen = _for_platform(manifest.manifests, platform)
    if not manifest.config:
        raise InputError("it is not a container image: its manifest names no config")
    config = store.document(_blob(manifest.config.digest), ImageConfig, "its config", manifest.config.digest)
    return ImageSource(config, layers_of(manifest), lambda layer: store.open(_blob(layer.digest)))


def _named(listed: Sequence[Descriptor], name: str) -> list[Descriptor]:
    names = [(each.annotations or {}).get(_NAME, "") for each in listed]
    if name:
        found = [each for at, each in enumerate(listed) if name in (names[at], f"@{at}")]
    else:
        is_one_image = len(listed) == 1 or (len(set(names)) == 1 and all(each.platform for each in listed))
        found = list(listed) if is_one_image else []
    if not found:
        choices = ", ".join(dict.fromkeys(each or f"@{at}" for at, each in enumerate(names))) or "no image"
        raise InputError(f"add one image's name after a colon; it holds {choices}")
    return found


def _for_platform(listed: Sequence[Descriptor], platform: ImagePlatform) -> Descriptor:
    fitting = [each for each in listed if each.platform and platform.admits(each.platform)]
    for each in (*fitting, *(each for each in listed if not each.platform)):
        return each
    # BuildKit lists its attestations as unknown/unknown.
    offered = ", ".join(str(each.platform) for each in listed if each.platform and each.platform.os != "unknown")
    raise NoSuchPlatform(f"it has no image for {platform}; --platform can choose from: {offered or 'none'}")


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"

"""`docker-archive:FILE[:NAME]`, as `docker save` writes it: https://github.com/moby/docker-image-spec"""

from __future__ import annotations

import re

import msgspec

from cudafloor.image.sources.documents import ImageConfig, ImagePlatform, Layer
from cudafloor.image.sources.source import ImageSource
from cudafloor.image.sources.stores import Store
from cudafloor.inputs.errors import InputError

_IMPLIED = re.compile(r"^((index\.)?docker\.io/)?(library/)?|:latest$")


class _Saved(msgspec.Struct, frozen=True, rename="pascal"):
    config: str
    repo_tags: tuple[str, ...] | None = None
    layers: tuple[str, ...] | None = None


def image_in(store: Store, name: str, platform: ImagePlatform) -> ImageSource:
    listed = store.document("manifest.json", list[_Saved], "manifest.json")
    found = [each for at, each in enumerate(listed) if not name or name == f"@{at}" or _is_tagged(each, name)]
    if len(found) > 1 and len({each.repo_tags for each in found}) == 1:
        found = [each for each in found if platform.admits(_config(store, each))]
    if len(found) != 1:
        choices = ", ".join(tag for at, each in enumerate(listed) for tag in each.repo_tags or (f"@{at}",))
        raise InputError(f"add one image's name after a colon; it holds {choices or 'no image'}")
    config, paths = _config(store, found[0]), found[0].layers or ()
    digests = config.rootfs.diff_ids or ()
    if len(paths) != len(digests):
        raise InputError(f"manifest.json has {len(paths)} layer(s), and its config has {len(digests)}")
    places = dict(zip(digests, paths, strict=True))
    layers = [Layer(digest, store.size(places[digest]), is_diff_id=True) for digest in digests]
    return ImageSource(config, layers, lambda layer: store.open(places[layer.digest]))


def _is_tagged(saved: _Saved, name: str) -> bool:
    return any(_IMPLIED.sub("", tag) == _IMPLIED.sub("", name) for tag in saved.repo_tags or ())


def _config(store: Store, saved: _Saved) -> ImageConfig:
    named_by_digest = re.fullmatch(r"(?:blobs/sha256/|sha256:)?([0-9a-f]{64})(?:\.json)?", saved.config)
    digest = f"sha256:{named_by_digest[1]}" if named_by_digest else None
    return store.document(saved.config, ImageConfig, "its config", digest)

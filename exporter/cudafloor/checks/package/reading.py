"""Whether all of a workload's CUDA software could be read."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Gap
from cudafloor.checks.situation import Situation
from cudafloor.facts.workload import UnreadKind
from cudafloor.knowledge.gap_causes import GapCause, Link


def bundle_was_read(situation: Situation) -> Iterator[Gap]:
    bundle = situation.bundle
    if not bundle.was_read:
        yield Gap.of(Link.PACKAGE, GapCause.UNREADABLE, "error", error=situation.workload.error)
    elif bundle.cuda and situation.workload.gpu_access and not bundle.packages and not bundle.kernels:
        yield from (Gap.of(link, GapCause.NO_PACKAGE_FOUND) for link in (Link.PACKAGE, Link.LIBRARIES))


def gpu_code_is_whole(situation: Situation) -> Iterator[Gap]:
    for kernels in situation.package.kernels:
        if kernels.required and kernels.damaged:
            yield Gap.of(Link.PACKAGE, GapCause.UNREADABLE, "damaged", what=f"The GPU code of {kernels.library}")


def nothing_is_unread(situation: Situation) -> Iterator[Gap]:
    workload = situation.workload
    for part in workload.unread:
        if part.kind is UnreadKind.NO_RUNTIME:
            # A context shows that libcuda alone is enough for it, as it is for ffmpeg.
            if not workload.has_held_context and not any(bundle.cuda for bundle in workload.bundles):
                yield Gap.of(Link.PACKAGE, GapCause.UNREADABLE, "no_runtime")
        elif part.kind is UnreadKind.NOT_INSTALLED:
            are_several = len(part.packages) > 1
            yield Gap.of(
                Link.PACKAGE, GapCause.NOT_INSTALLED, file=part.path, packages=part.packages, are_several=are_several
            )
        else:
            case = "damaged" if part.kind is UnreadKind.DAMAGED else "search"
            yield Gap.of(Link.PACKAGE, GapCause.UNREADABLE, case, what=part.path)

import pytest

from cudafloor.card.versions import CudaVersion
from cudafloor.card.workload import Evidence, Workload
from cudafloor.workloads.sighting import Reply


@pytest.mark.parametrize(
    ("evidence", "is_outdated"),
    [(None, True), (Evidence.SEARCH, True), (Evidence.PROGRAM, False), (Evidence.MAPPED, False)],
)
def test_a_failed_reading_outdates_only_a_guess(evidence, is_outdated):
    earlier = Reply(Workload(cuda=evidence and CudaVersion("12.8"), evidence=evidence))
    failed = Reply(Workload(error="a folder has too many entries", limit="entries"))
    assert (failed.outdates(earlier), failed._replace(final=False).outdates(earlier)) == (is_outdated, False)
    assert earlier.outdates(failed)

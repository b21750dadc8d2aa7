"""The fixes that need no torch besides the one that other tests install. `make verdicts` has the others."""

import pytest

from tests.accuracy.fixes import before_and_after

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("spec", "module"), [("nvidia-nccl-cu13==2.27.7", "torch"), ("torchvision==0.24.1", "torchvision")]
)
def test_the_import_works_once_the_fix_is_carried_out(spec, module):
    assert before_and_after(["torch==2.14.1", spec], module) == ((False, False), (True, True))

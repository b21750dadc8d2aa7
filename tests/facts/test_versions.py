import pytest

from cudafloor import InputError
from cudafloor.facts.versions import CudaVersion, DriverVersion
from cudafloor.inputs.duration import Duration


def test_drivers_order_as_integers_with_a_bare_branch_above_its_releases():
    ordered = ["535.54.03", "535.104.05", "550.12", "550.90.07", "550.120", "550", "555.42.02", "1000.1"]
    assert [str(version) for version in sorted(map(DriverVersion, reversed(ordered)))] == ordered


@pytest.mark.parametrize(("written", "printed"), [("580.95.05", "580.95.05"), (" r580\r\n", "580"), ("R580", "580")])
def test_a_driver_prints_as_written(written, printed):
    assert str(DriverVersion(written)) == printed


@pytest.mark.parametrize("text", ["", "13.0", "580.", "580.95.05.1", "580,95", "latest", "\uff15\uff18\uff10"])
def test_what_is_no_driver_version_is_refused(text):
    with pytest.raises(InputError, match="not a driver version"):
        DriverVersion(text)


@pytest.mark.parametrize(("written", "printed"), [("12.8.90", "12.8"), ("12.2.2.009", "12.2"), ("13.10", "13.10")])
def test_cuda_keeps_major_and_minor(written, printed):
    assert str(CudaVersion(written)) == printed


@pytest.mark.parametrize(
    ("text", "seconds"), [("15m", 900), ("1h30m", 5400), ("250ms", 0.25), ("1.5 S", 1.5), ("0", 0)]
)
def test_durations(text, seconds):
    assert Duration(text).seconds == seconds

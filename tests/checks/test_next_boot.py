import msgspec
import pytest

from cudafloor.checks.host.next_boot import next_boot_has_driver
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import Host
from cudafloor.facts.next_boot import NextBoot
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.reason_row import Severity
from cudafloor.verdict.wording import word_finding


def found(next_boot, installed):
    host = Host(next_boot=next_boot, installed_driver=DriverVersion.maybe(installed))
    return list(map(word_finding, next_boot_has_driver(HostSituation(host, None, None))))


def findings(installed="580.95.05", **facts):
    next_boot = msgspec.convert({"kernel": "6.8.0-60", **facts}, NextBoot, dec_hook=lambda kind, text: kind(text))
    return found(next_boot, installed)


@pytest.mark.parametrize(
    ("facts", "severities"),
    [
        ({}, []),
        ({"module": "absent"}, [Severity.RISK]),
        ({"module": "absent", "installed": None}, [Severity.RISK]),
        ({"module": "dangling"}, [Severity.RISK]),
        ({"module": "no_uvm", "module_version": "580.95.05"}, [Severity.RISK]),
        ({"module": "present"}, []),
        ({"module": "present", "module_version": "580.95.05"}, []),
        ({"module": "present", "module_version": "580.82.07"}, [Severity.RISK]),
        ({"module": "present", "module_version": "580.82.07", "installed": None}, []),
        ({"module": "present", "module_version": "580.82.07", "installed": "580"}, []),
        ({"module": "present", "module_version": "580.95.05", "builder": "dkms"}, []),
        ({"module": "absent", "builder": "dkms", "builder_version": "580.95.05"}, [Severity.NOTE]),
        ({"module": "absent", "builder": "dkms", "builder_version": "570.133.20"}, [Severity.RISK]),
        ({"module": "present", "module_version": "580.82.07", "builder": "akmods"}, [Severity.NOTE]),
    ],
)
def test_what_is_found(facts, severities):
    assert [finding.severity for finding in findings(**facts)] == severities


def test_a_next_boot_that_is_not_known_is_silent():
    assert found(None, "580.95.05") == []


def test_the_fix_names_missing_headers():
    assert "headers and run `dkms autoinstall -k 6.8.0-60`" in findings(module="absent", has_headers=False)[0].fix
    assert "headers" not in findings(module="absent", has_headers=True)[0].fix


def test_the_message_names_both_versions():
    (finding,) = findings(module="present", module_version="570.133.20", is_running=True)
    assert finding.message.startswith(
        "Kernel 6.8.0-60, which runs now and boots next, has NVIDIA module 570.133.20,"
        " but the libraries on disk are 580.95.05."
    )


def test_a_note_says_how_to_build_the_module_now():
    (finding,) = findings(module="absent", builder="akmods")
    assert "not built yet" in finding.message
    assert "`akmods --kernels 6.8.0-60`" in finding.fix

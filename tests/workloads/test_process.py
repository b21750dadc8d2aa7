import os
import subprocess

from cudafloor.workloads import process


def test_one_that_exits_during_the_reading_gives_nothing(monkeypatch):
    with subprocess.Popen(["sleep", "600"]) as child:
        assert process.program_of("/proc", child.pid).executable

        def dying(*_):
            child.kill()
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
            return ()

        monkeypatch.setattr(process, "variables_of", dying)
        assert process.program_of("/proc", child.pid) is None


def test_one_whose_id_is_reused_during_the_reading_gives_nothing(host, monkeypatch):
    host.process(42, "python")
    (host.proc / "42/exe").symlink_to("/usr/bin/python3")
    assert process.program_of(str(host.proc), 42).executable == "/usr/bin/python3"

    def reborn(*_):
        (host.proc / "42/stat").write_text("42 (other) S 1" + " 2" * 48)
        return ()

    monkeypatch.setattr(process, "variables_of", reborn)
    assert process.program_of(str(host.proc), 42) is None

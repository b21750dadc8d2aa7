"""The real clock, controller and Prometheus ports. The fleet's tests have them at work."""

import subprocess
import time

import pytest
from msgspec.structs import replace

from cudafloor.rollout.adapters.controller import SystemClock, has_ended, this_run
from cudafloor.rollout.adapters.prometheus import Prometheus
from cudafloor.rollout.errors import PrometheusSilent, TimedOut
from cudafloor.verdict.status import Status
from tests.rollout.records import settings, work
from tests.stand_in.host import R580
from tests.support.processes import free_port


def test_a_step_that_swallows_exceptions_still_times_out():
    def step():
        try:
            time.sleep(60)
        except Exception:
            time.sleep(60)

    with (
        pytest.raises(TimedOut, match=r"still runs after cudafloor_task_timeout, 0\.01 s"),
        SystemClock().time_limit(0.01),
    ):
        step()


def test_only_a_playbook_of_this_controller_is_known_to_have_ended():
    with subprocess.Popen(["true"]) as ended:
        gone = replace(this_run(), pid=ended.pid)
    assert not has_ended(this_run())
    assert has_ended(gone)
    assert not has_ended(replace(gone, controller="elsewhere"))


def test_a_prometheus_that_does_not_answer_is_never_a_verdict():
    given = settings(prometheus={"url": f"http://127.0.0.1:{free_port()}", "retries": 0})
    with pytest.raises(PrometheusSilent):
        Prometheus().plan(given, R580, ["gpu1"], [], False)
    with pytest.raises(PrometheusSilent):
        Prometheus().scrape_target(given)
    gate = Prometheus().gate(given, work(), R580, None, 0, print)
    assert gate.status is Status.UNKNOWN
    assert gate.prometheus_error

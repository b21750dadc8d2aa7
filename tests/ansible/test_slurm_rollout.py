"""A Slurm node's way through an upgrade and its reboot, with a real slurmctld and slurmd on it."""

import pytest

from tests.ansible.site import started
from tests.stand_in.host import R570, R580
from tests.support.processes import eventually

pytestmark = [pytest.mark.slow, pytest.mark.fleet, pytest.mark.timeout(1500)]  # the first also builds the fleet
# A node shares this machine's uptime, so -b tells Slurm of the reboot. It has no cgroup controllers, which only
# Slurm's plugin for cgroup v1 puts up with.
_SET_UP = """cat > /etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=gpu1(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
NodeName=gpu1 NodeAddr=127.0.0.1 Features=ib,driver_ge_570,driver_le_570
PartitionName=all Nodes=gpu1 Default=YES
END
echo CgroupPlugin=cgroup/v1 > /etc/slurm/cgroup.conf
systemctl enable --now munge slurmctld slurmd
echo SLURMD_OPTIONS=-b > /etc/default/slurmd
"""
_STATE = "sinfo --noheader --format='%T %E'"


def test_it_waits_for_its_job_and_a_node_that_a_health_check_then_drains_stops_the_run(installed, collections):
    with started(installed, collections, 1) as site:
        node = site.nodes[0]
        node(_SET_UP)
        eventually(lambda: node(_STATE) == "idle none")
        node("sbatch -o /root/out --wrap 'until [ -e /root/end ]; do sleep 0.1; done; cat /sys/module/nvidia/version'")
        eventually(lambda: node(_STATE) == "allocated none")
        health_check = f"{_STATE} > /root/state; scontrol update NodeName=gpu1 State=DRAIN Reason='bad link'"
        on_return = site.controller.tasks("return", {"ansible.builtin.raw": health_check, "become": True})
        run = site.start("upgrade", drains=["slurm"], return_tasks=on_return)
        eventually(lambda: node(_STATE).startswith("draining cudafloor"), 200)
        node("touch /root/end")
        run.wait()
        assert (node("cat /root/out"), node.loaded) == (R570, R580)
        assert node("cat /root/state").replace("*", "") == "idle none"
        assert (run.status, run.outcomes) == (2, {"gpu1": "upgraded"})
        assert run.report["stopped"] == f"gpu1 has gone out of service on {R580}: Slurm has it out of service: bad link"
        assert node(_STATE).endswith(" bad link")
        features = node("sinfo --noheader --format=%f").split(",")
        assert {"ib", "driver_ge_580"} <= set(features)
        assert "driver_le_570" not in features

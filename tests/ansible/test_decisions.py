import re

import pytest
from plugins.module_utils import kernel
from plugins.module_utils.drains import processes, units
from plugins.module_utils.drains.kubernetes import is_job
from plugins.module_utils.driver_state import mig_layout
from plugins.module_utils.packages import driver_set
from plugins.module_utils.packages.driver_set import SystemPackage, Wish
from plugins.module_utils.programs import StepError
from plugins.plugin_utils.clients.node_alerts import silence_matchers
from plugins.plugin_utils.settings import VARIABLES, share_of
from plugins.plugin_utils.variable_names import unknown_names

from tests.ansible.records import settings
from tests.stand_in.host import R570, R580


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"driver_version": ""}, "must be a full version"),
        ({"driver_version": "latest"}, "or a branch such as 580, not 'latest'"),
        ({"repair": "maybe"}, "cudafloor_repair must be true or false, not 'maybe'"),
        ({"alert_labels": {"k8s.cluster": "eu"}}, "'k8s.cluster' is not a label name"),
        ({"driver_version": 550.12}, "must be in quotes"),
        ({"prometheus": {}}, "cudafloor_prometheus needs a `url`"),
        ({"alertmanager": {"url": "http://a.test", "token": "x"}}, "cudafloor_alertmanager: unknown key `token`"),
        ({"max_unavailable": 0}, "cudafloor_max_unavailable must be a number of nodes or a percentage"),
        ({"window_end": "at six"}, "cudafloor_window_end must be a time"),
        ({"look_back": "24"}, "cudafloor_look_back: '24' is not a duration"),
        ({"drains": "nomad"}, "unknown value 'nomad'"),
        ({"soak": -1}, "cudafloor_soak: expected a whole number >= 0"),
        ({"validate_tasks": "burn.yml"}, "must be the absolute path of a file"),
        ({"drain_tasks": __file__}, "needs cudafloor_return_tasks"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(StepError, match=re.escape(message)):
        settings(**given)


def test_settings_may_come_as_text_from_the_command_line():
    read = settings(repair="yes", soak="5", drains="slurm, docker", batch_size=2)
    assert (read.repair, read.soak, read.drains, read.batch_size) == (True, 5, ["slurm", "docker"], "2")
    assert [share_of(nodes, "25%", "") for nodes in (1, 7, 8)] == [1, 1, 2]


@pytest.mark.parametrize(("given", "branch"), [(580, "580"), ("580", "580"), ("R580", "580"), (R580, None)])
def test_a_branch_may_be_written_in_any_usual_way(given, branch):
    assert settings(driver_version=given).branch == branch


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("cudafloor_host", "cudafloor_hosts"),
        ("cudafloor_batchsize", "cudafloor_batch_size"),
        ("cudafloor_version", "cudafloor_driver_version"),
        ("CUDAFLOOR_REPAIR", "cudafloor_repair"),
        ("cudafloor_ticket_number", None),
    ],
)
def test_a_variable_that_nothing_reads_is_named_with_the_one_that_it_is_close_to(name, meant):
    others = ["ansible_host", "cudafloor_hosts", "cudafloor_soak", "cudafloor_order"]
    assert unknown_names([name, *others], VARIABLES, []) == {name: meant}
    assert unknown_names([name], VARIABLES, [name]) == {}


@pytest.mark.parametrize(
    ("labels", "is_silenced"),
    [
        ({"instance": "gpu1"}, True),
        ({"instance": "10.0.0.1:9100", "cluster": "eu"}, True),
        ({"instance": "10.8.0.7:9400", "Hostname": "gpu1"}, True),
        ({"node": "gpu1", "workload": "other"}, True),
        ({"instance": "gpu10"}, False),
        ({"instance": "10.0.001:9100"}, False),
        ({"instance": "gpu1", "cluster": "us"}, False),
        ({"instance": "gpu1", "workload": "ml/a.b"}, False),
        ({"instance": "gpu1:9100", "alertname": "DiskFull"}, False),
        ({"instance": "gpu1", "alertname": "FiringElsewhere"}, True),
        ({"instance": "gpu1", "alertname": "CudaRolloutStranded"}, False),
        ({"instance": "gpu1", "alertname": "CudaRolloutInterrupted"}, False),
    ],
)
def test_a_silence_covers_this_node_but_not_what_already_fires(labels, is_silenced):
    firing = [
        {"alertname": "CudaFloorViolated", "instance": "gpu1", "workload": "ml/a.b"},
        {"alertname": "DiskFull", "instance": "gpu1:9100"},
        {"alertname": "FiringElsewhere", "instance": "gpu2"},
    ]
    silences = silence_matchers(settings(alert_labels={"cluster": "eu"}), ["gpu1", "10.0.0.1"], firing)

    def matches(matcher):
        return bool(re.fullmatch(matcher["value"], labels.get(matcher["name"], ""))) == matcher["isEqual"]

    assert any(all(map(matches, silence)) for silence in silences) is is_silenced


def test_the_driver_is_told_from_nvidias_other_packages():
    others = {"nvidia-container-toolkit": "1.17.8-1", "nvidia-settings": "510.47.03-0ubuntu4", "systemd": "570.1-1"}
    others |= {"nvidia-firmware-570-server-570.124.06": "570.124.06-0ubuntu1"}
    others |= {"cuda-compat-12-8": f"{R570}-1", "libnvidia-egl-wayland1": "1:1.1.13-1", "libnvjpeg-12-8": "12.3.5.92-1"}
    others |= {
        "nvidia-persistenced": "570.86.15-1",
        "libxnvctrl0": f"{R580}-1",
        "linux-objects-nvidia-535-6.5.0-18-generic": "6.5.0",
    }
    ours = {"libnvidia-compute-570:i386": f"{R570}-1", "nvidia-driver": f"3:{R570}-1.el9", "nvlsm": "2025.06.5-1"}
    assert [
        p.name for p in driver_set.members((SystemPackage(*each) for each in (others | ours).items()), R570)
    ] == list(ours)


def test_both_halves_of_a_half_upgraded_driver_belong_to_it():
    halves = {"kmod-nvidia-open-dkms": R570, "libnvidia-ml": R580, "nvidia-driver-cuda-libs": R570}
    installed = [SystemPackage(name, f"3:{version}-1.el9") for name, version in halves.items()]
    assert driver_set.members(installed, R580) == installed


def test_a_prebuilt_module_must_be_there_for_the_next_kernel_since_no_rollback_could_build_it():
    hardware = {"next_kernel": "6.8.0-61", "modules": {"6.8.0-60": R570, "6.8.0-61": None}}
    kernel.check_layout(hardware, R570, can_build=True)
    with pytest.raises(StepError, match=r"no way back: kernel 6\.8\.0-61"):
        kernel.check_layout(hardware, R570, can_build=False)


def test_a_package_with_no_counterpart_is_refused_until_it_is_renamed():
    current = [
        SystemPackage("nvidia-utils-570", f"{R570}-1"),
        SystemPackage("libnvidia-extra-570", f"{R570}-1", automatic=True),
    ]
    offered = [SystemPackage(name, f"{R580}-1") for name in ("nvidia-smi", "nvidia-fabricmanager")]
    with pytest.raises(StepError, match="no counterpart of nvidia-utils-570"):
        driver_set.counterparts(current, offered, Wish(R580, "6.8"))
    wish = Wish(R580, "6.8", fabric_manager=True, renames={"nvidia-utils-570": "nvidia-smi"})
    assert [p.name for p in driver_set.counterparts(current, offered, wish)[0]] == [
        "nvidia-fabricmanager",
        "nvidia-smi",
    ]


@pytest.mark.parametrize(
    ("added", "message"),
    [
        (SystemPackage("libnvidia-gl", "595.45.04-1"), "would bring libnvidia-gl 595.45.04-1"),
        (SystemPackage("linux-image-6.8.0-60-generic", "6.8.0-60.63"), "would bring the kernel"),
    ],
)
def test_a_transaction_that_strays_is_refused(added, message):
    with pytest.raises(StepError, match=message):
        driver_set.check_outcome([], [], [SystemPackage("nvidia-dkms", f"{R580}-1"), added], [], R580)


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [
        ("nvidia-driver-NVML", R580, "libnvidia-ml"),
        ("nvidia-driver-NVML", "610.43.02", "nvidia-driver-common"),
        ("libnvidia-ml", "550.163.01", "nvidia-driver-NVML"),
    ],
)
def test_an_rpms_renames_are_followed_in_both_directions(name, version, expected):
    offered = [
        SystemPackage("nvidia-driver-common", "3:610.43.02-1", replaces=["libnvidia-ml"]),
        SystemPackage("libnvidia-ml", f"3:{R580}-1", replaces=["nvidia-driver-NVML"]),
        SystemPackage("nvidia-driver-NVML", "3:550.163.01-1"),
    ]
    (wanted,), (leaving,) = driver_set.counterparts(
        [SystemPackage(name, f"3:{R570}-1")], offered, Wish(version, "5.14")
    )
    assert (wanted.name, leaving.name) == (expected, name)


@pytest.mark.parametrize(
    ("said", "is_trusted"),
    [
        ("echo $2 is already enrolled; exit 1", True),
        ("echo $2 is already in db", True),
        ("echo $2 is already in the built-in trusted keyring >&2; exit 255", True),
        ("echo $2 is already in the enrollment request", False),
        ("echo $2 is not enrolled", False),
    ],
)
def test_mokutil_is_asked_about_the_sites_own_key(tmp_path, monkeypatch, said, is_trusted):
    (tmp_path / "mokutil").write_text(f'#!/bin/sh\n[ "$2" = /etc/keys/6.8.der ] || exit 2\n{said}\n')
    (tmp_path / "mokutil").chmod(0o755)
    (tmp_path / "framework.conf").write_text("# mok_certificate=/var/lib/dkms/mok.pub\n")
    (tmp_path / "framework.conf.d").mkdir()
    (tmp_path / "framework.conf.d/site.conf").write_text('mok_certificate="/etc/keys/${kernelver}.der"\n')
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(kernel, "_DKMS_SETTINGS", tmp_path / "framework.conf")
    assert kernel.is_key_trusted("6.8") is is_trusted


def test_a_mig_layout_is_compared_without_its_uuids():
    listing = "GPU 0: A100 (UUID: GPU-a)\n  MIG 3g.20gb     Device  0: (UUID: MIG-{0})\nGPU 1: A100 (UUID: GPU-b)\n"
    assert mig_layout(listing.format("x")) == mig_layout(listing.format("y")) == ["3g.20gb on GPU 0"]


@pytest.mark.parametrize(
    ("command", "labels", "is_owner"),
    [
        ("/usr/bin/docker run --rm --name=app img:1", {}, True),
        ("/usr/bin/docker start -a app", {}, True),
        ("/usr/bin/docker run --rm img:1 serve", {}, True),
        ("/usr/bin/docker run --rm img:1 train", {}, False),
        ("/usr/bin/docker run --name other --link app img:1", {}, False),
        ("/usr/bin/docker logs -f app", {}, False),
        ("/usr/bin/podman kube play app.yml", {"PODMAN_SYSTEMD_UNIT": "a.service"}, True),
        ("/usr/bin/podman kube play app.yml", {"PODMAN_SYSTEMD_UNIT": "ssh.service"}, False),
        ("/usr/bin/docker compose up -d", {"com.docker.compose.project.working_dir": "/srv"}, True),
        ("/usr/bin/docker-compose -f /opt/a/c.yml up", {"com.docker.compose.project.working_dir": "/opt/a"}, True),
        ("/usr/bin/docker compose up -d", {"com.docker.compose.project.working_dir": "/opt/a"}, False),
    ],
)
def test_the_unit_that_runs_a_container(command, labels, is_owner):
    found = units.owner([units.Launcher("a.service", command.split(), "/srv")], "app", labels, ["img:1", "serve"])
    assert found == ("a.service" if is_owner else None)


@pytest.mark.parametrize(
    ("cgroup", "drains", "is_waited_for"),
    [
        ("/system.slice/nvidia-persistenced.service", [], False),
        ("/kubepods.slice/kubepods-pod1.slice/cri-containerd-1.scope", [], False),
        ("/system.slice/slurmstepd.scope/job_7/step_batch/user/task_0", ["slurm"], False),
        ("/system.slice/slurmstepd.scope/job_7/step_batch/user/task_0", ["docker"], True),
        ("/slurm/uid_1000/job_7/step_0", [], True),
        ("/system.slice/run-r1f.service", ["docker"], True),
        ("/system.slice/cron.service", [], True),
        ("/system.slice/pbs.service", [], True),
        ("/system.slice/pbs_mom.service", [], True),
        ("/pbs_jobs.service/jobid/7.head", [], True),
        ("/lsf/cluster1/job.7.1.1", [], True),
        ("/system.slice/lsfd.service", [], True),
        ("/system.slice/condor.service", [], True),
        ("/system.slice/htcondor/condor_var_lib_condor_execute_slot1@gpu1", [], True),
        ("/user.slice/user-1000.slice/session-4.scope", ["slurm"], True),
    ],
)
def test_the_gpu_processes_that_a_drain_waits_for(cgroup, drains, is_waited_for):
    assert processes.is_unmanaged("python", f"0::{cgroup}\n", drains) is is_waited_for


def test_a_batch_schedulers_own_daemon_is_not_waited_for():
    assert not processes.is_unmanaged("condor_gpu_util", "0::/system.slice/condor.service\n", [])


def test_microk8s_gets_the_kubernetes_drain(monkeypatch):
    monkeypatch.setattr(processes, "named", lambda: [(None, "kubelite")])
    assert "kubernetes" in processes.drains_needed()


@pytest.mark.parametrize(
    ("owner", "policy", "limits", "expected"),
    [
        ("ReplicaSet", "Always", {"nvidia.com/gpu": "1"}, False),
        ("Cluster", "Always", {"cpu": "1"}, False),
        ("RayCluster", "Always", {"nvidia.com/gpu": "1"}, True),
        ("TaskRun", "Never", {}, True),
        ("PyTorchJob", "Always", {}, True),
        (None, "Always", {}, True),
    ],
)
def test_the_pods_that_count_as_jobs(owner, policy, limits, expected):
    spec = {"restartPolicy": policy, "containers": [{"resources": {"limits": limits}}]}
    assert is_job({"metadata": {"ownerReferences": [{"kind": owner}] if owner else []}, "spec": spec}) is expected

from cudafloor.collect import memory, node
from cudafloor.collect.settings import NodeSettings
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.system.clock import Clock
from cudafloor.system.paths import Paths
from cudafloor.workloads.model.sighting import Ending, Identity, Sighting


def test_too_many_workloads_keep_those_with_gpus_and_do_not_pass_for_all(r570_host, monkeypatch):
    monkeypatch.setattr(node, "MAX_WORKLOADS", 2)
    source = node.LiveNode(NodeSettings(Paths(*map(str, r570_host.flags[1::2]))), builtin_tables())
    source._host = source._host_reader.read()
    source._workloads.succeeded(0)
    for name in "abc":
        source._report(Sighting(Identity("docker", name), 0, None, Workload(gpu_access=name != "a"), (), True))
    card, health, limits, *_ = source.snapshot()
    source.close()
    assert [workload.name for workload in card.workloads] == ["b", "c"]
    assert (health["workloads"].success, "workloads" in card.host.errors, limits) == (False, True, {"workloads"})


def test_a_full_memory_is_a_limit_reached(r570_host, monkeypatch):
    monkeypatch.setattr(memory, "MAX_REMEMBERED", 1)
    source = node.LiveNode(NodeSettings(Paths(*map(str, r570_host.flags[1::2]))), builtin_tables())
    source._host = source._host_reader.read()
    source._report(
        Sighting(Identity("docker", "a"), 0, None, Workload(gpu_access=True), (), True, Ending.FAILED, Clock().now())
    )
    limits = source.snapshot().limits
    source.close()
    assert limits == {"remembered_workloads"}

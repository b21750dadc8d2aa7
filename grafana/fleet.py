"""The fleet dashboard: what is broken, then drivers, hardware, where to move, and how far a rollout is."""

from __future__ import annotations

from grafana_foundation_sdk.builders import common, dashboard
from grafana_foundation_sdk.builders.table import Panel
from grafana_foundation_sdk.models.common import StackingMode
from grafana_foundation_sdk.models.dashboard import VariableSort

from grafana import columns, faults, queries
from grafana.colours import AT_RISK, FAILS, HEALTHY, NEUTRAL, NOT_KNOWN, PLAIN
from grafana.frame import frame, label_variable
from grafana.panels import Plot, bars, counts_over_time, figure
from grafana.queries import ANSWERING, LISTED, NODE, SILENT, how_many, ours, per_node, per_workload
from grafana.tables import Column, Grade, graded, table

_BY_NODE = columns.NODE.ascending


def fleet() -> dashboard.Dashboard:
    board = frame("cudafloor-fleet", "cudafloor / Fleet", "CUDA floors, drivers, GPUs and fabric across a fleet.")
    for add_row in (_broken_now, _drivers, _hardware, _where_to_move, _rollout):
        add_row(board)
    return board


def _broken_now(board: dashboard.Dashboard) -> None:
    severity = Column("Severity", "severity", 125, {"critical": ("critical", FAILS), "warning": ("warning", AT_RISK)})
    alert = Column("Alert", "alertname")
    board.with_row(dashboard.Row("Broken now"))
    for panel in (
        figure(
            "Nodes failing",
            "Nodes with a fault in the driver, a GPU or the fabric.",
            how_many(per_node(queries.HOST_FAULTS), ANSWERING),
            FAILS,
        ),
        faults.failing_workload_count(),
        figure(
            "Nodes not known",
            "Nodes whose exporter answers but cannot read everything.",
            how_many(faults.UNKNOWN_NODES, ANSWERING),
            NOT_KNOWN,
        ),
        faults.unknown_workload_count(),
        figure(
            "Nodes not answering",
            "Exporters that are down or have vanished. No other figure counts their nodes. Needs the rule files.",
            how_many(SILENT, LISTED),
            NOT_KNOWN,
        ),
        figure("Nodes answering", "Exporters that are scraped.", f"count({ANSWERING})"),
    ):
        board.with_panel(panel)
    board.with_panel(faults.failing_workloads([columns.CLUSTER, columns.NARROW_NODE]).height(10))
    failing_nodes = table(
        "Failing nodes",
        "Each fatal reason of each node.",
        [*columns.WHERE, columns.REASON],
        order=[_BY_NODE, columns.REASON.ascending],
        rows=[queries.HOST_FAULTS],
    )
    board.with_panel(failing_nodes.no_value(faults.NONE_REPORTED).span(11).height(7))
    board.with_panel(faults.not_known(columns.WHERE).span(13).height(7))
    board.with_panel(
        table(
            "Alerts firing",
            "The alerts of each node, whether silenced or not. Needs the rule files.",
            [
                severity,
                alert,
                *columns.WHERE,
                Column("Alerts", f"count by ({NODE}, alertname, severity) ({queries.firing()})", 80),
            ],
            # "critical" comes before "warning" in the alphabet.
            order=[severity.ascending, alert.ascending, _BY_NODE],
        ).no_value(faults.NONE_REPORTED)
    )


def _nodes_by(label: str, name: str, shades: bool = False) -> list[Plot]:
    """Counts the nodes for each value of a label of their driver. Drivers past their end of life come first."""
    drivers = per_node(ours("driver_info"), label)
    ended = f"on ({NODE}) {queries.PAST_END_OF_LIFE}"
    return [
        Plot(f"count by ({label}) ({drivers} and {ended})", f"{name} (end of life)", AT_RISK, shades),
        Plot(f"count by ({label}) ({drivers} unless {ended})", name, NEUTRAL, shades),
    ]


def _drivers(board: dashboard.Dashboard) -> None:
    branches = per_node(ours("driver_info"), "branch")
    date, support = columns.end_of_life(
        "branch", f"max by (branch) ({branches} * on ({NODE}) group_left {queries.END_OF_LIFE})"
    )
    failing = Column(
        "Workloads failing",
        f"count by ({NODE}) ({per_workload(queries.WORKLOAD_FAULTS)}) or 0 * {queries.SEES_WORKLOADS}",
        165,
        above_zero=FAILS,
    )
    board.with_row(dashboard.Row("Drivers"))
    board.with_panel(
        bars(
            "Nodes by branch",
            "How many nodes have each driver branch loaded.",
            _nodes_by("branch", "R{{branch}}"),
        ).height(6)
    )
    board.with_panel(
        table(
            "Branches in use",
            "A branch gets no security fixes after its end of life. A dash means that cudafloor has no date for it.",
            [columns.BRANCH, columns.BRANCH_TYPE._replace(width=None), date, support],
            order=[support.descending, columns.BRANCH.ascending],
            rows=[f"max by (branch, branch_type) ({ours('driver_info')})"],
        )
        .span(12)
        .height(6)
    )
    board.with_panel(_security_updates().height(6))
    board.with_panel(
        table(
            "Nodes",
            "Host status covers the driver, the GPUs and the fabric, and not the workloads. Workloads need is the"
            " lowest branch that meets the floor of all the node's GPU workloads.",
            [
                *columns.WHERE,
                columns.HOST_STATUS,
                failing,
                columns.DRIVER,
                columns.SUPPORT,
                columns.SUPPORTS_CUDA,
                columns.NODE_FLOOR,
            ],
            order=[columns.HOST_STATUS.descending, failing.descending, _BY_NODE],
            rows=[per_node(ours("driver_info"), "version", "cuda")],
        ).height(10)
    )


def _security_updates() -> Panel:
    release = "product, version, fixed_in"
    exposed = per_node(f"{ours('vulnerability_score')} > 0", release)
    score = Column("Worst CVSS score", f"max by ({release}) ({exposed})", above_zero=AT_RISK)
    product, version = Column("Product", "product"), Column("Version", "version")
    return table(
        "Security updates",
        "Drivers and Container Toolkits that NVIDIA's bulletins list as vulnerable. Where no release is named, the"
        " branch has no fix. `cudafloor plan --security` lists the nodes.",
        [product, version, Column("Fixed in", "fixed_in"), score, Column("Nodes", f"count by ({release}) ({exposed})")],
        order=[score.descending, product.ascending, version.ascending],
    ).no_value(faults.NONE_REPORTED)


def _hardware(board: dashboard.Dashboard) -> None:
    has_fabric = ours("fabric_manager_state", 'state!="not_required"') + " == 1"
    on_fabric = ours("gpu_fabric_state", 'state!="not_supported"')
    shown = f"on ({NODE}) ({has_fabric} or {on_fabric} or {SILENT})"
    ready = columns.FABRIC_READY._replace(source=f"({columns.FABRIC_READY.source}) and {shown}")
    board.with_row(dashboard.Row("GPUs and fabric"))
    board.with_panel(
        table(
            "GPUs against expected",
            "If no count is configured, the node's highest recent count is expected. A dash means not known.",
            [*columns.WHERE, columns.MISSING_GPUS, *columns.GPU_COUNTS],
            order=[columns.MISSING_GPUS.descending, _BY_NODE],
        )
    )
    board.with_panel(
        table(
            "Fabric",
            "Nodes that have an NVLink fabric or may have one, which includes every node that does not answer.",
            [*columns.WHERE, ready, columns.FABRIC_MANAGER],
            order=[ready.descending, _BY_NODE],
            rows=[f"({queries.FABRIC_MANAGER}) and {shown}"],
        )
    )


def _where_to_move(board: dashboard.Dashboard) -> None:
    blockers, unknown = (per_node(ours(metric), "branch") for metric in ("branch_blockers", "branch_unknown_workloads"))
    breaks, doubtful = f"sum by (branch) ({blockers})", f"sum by (branch) ({unknown})"
    unheard = f"scalar(count({ANSWERING} or {LISTED})) - count by (branch) ({blockers})"
    verdict = graded(
        "In the way",
        140,
        "branch",
        [
            Grade("blocked", FAILS, f"{breaks} > 0"),
            Grade("not known", NOT_KNOWN, f"{doubtful} + ({unheard}) > 0"),
            Grade("nothing seen", HEALTHY, breaks),
        ],
    )
    in_the_way = f"({blockers} + {unknown} > 0)"
    would_break = Column("Would break", f"{blockers} and {in_the_way}", 130, above_zero=FAILS)
    a_gpu = f"topk by ({NODE}) (1, {per_node(ours('gpu_info'), 'name')})"
    board.with_row(dashboard.Row("Where the fleet could move"))
    board.with_panel(
        table(
            "Supported branches",
            "What each branch would do to the GPU workloads that work now. Idle nodes and finished jobs add nothing.",
            [
                columns.BRANCH,
                verdict,
                Column("Workloads that would break", breaks, above_zero=FAILS),
                Column("Workloads not known", doubtful, above_zero=NOT_KNOWN),
                Column("Nodes not known", unheard, above_zero=NOT_KNOWN),
            ],
            order=[verdict.descending, columns.BRANCH.ascending],
        ).height(6)
    )
    board.with_panel(
        table(
            "What blocks them",
            "The nodes in the way. Run `cudafloor check --driver BRANCH` on one to see which workloads, and why.",
            [
                columns.BRANCH,
                *columns.WHERE,
                Column("GPU", "name"),
                would_break,
                Column("Not known", f"{unknown} and {in_the_way}", 100, above_zero=NOT_KNOWN),
            ],
            order=[would_break.descending, columns.BRANCH.ascending, _BY_NODE],
            rows=[f"{in_the_way} * on ({NODE}) group_left (name) {a_gpu}"],
        ).no_value(faults.NONE_REPORTED)
    )


def _rollout(board: dashboard.Dashboard) -> None:
    versions = per_node(ours("driver_info"), "version")
    done = per_node(ours("driver_info", 'version="$target"'))
    # A node that is rebooting, or came back with no driver, is still to do.
    gpu_nodes = f"{per_node(versions)} or {per_node(ours('gpus_on_bus') + ' > 0')} or {SILENT}"
    to_do = f"on ({NODE}) (({gpu_nodes}) unless {done})"
    status = columns.HOST_STATUS._replace(source=f"({columns.HOST_STATUS.source}) and {to_do}")
    overdue = per_node(f"{ours('rollout_deadline_timestamp_seconds')} < bool time()")
    deadline = Column("Deadline", overdue, 130, {"0": ("in time", PLAIN), "1": ("overdue", FAILS)})
    board.with_variable(
        label_variable("target", "Rollout target", ours("driver_info"), "version").sort(VariableSort.NATURAL_DESC)
    )
    board.with_row(dashboard.Row("Rollout"))
    board.with_panel(
        figure(
            "On the target",
            "The share of GPU nodes that have the rollout's target loaded. Choose the target at the top.",
            f"({how_many(done, ANSWERING)}) / count({gpu_nodes})",
        )
        .unit("percentunit")
        .decimals(0)
        .height(7)
    )
    board.with_panel(
        counts_over_time(
            "Nodes by version",
            "How many nodes had each driver loaded, and how many did not answer.",
            [*_nodes_by("version", "{{version}}", shades=True), Plot(f"count({SILENT})", "no answer", NOT_KNOWN)],
        )
        .stacking(common.StackingConfig().mode(StackingMode.NORMAL))
        .fill_opacity(40)
        .span(20)
        .height(7)
    )
    board.with_panel(
        table(
            "Not on the target",
            "GPU nodes with another driver loaded, or none. A node whose two versions differ is waiting for a reboot.",
            [*columns.WHERE, status, columns.DRIVER._replace(title="Loaded"), columns.INSTALLED],
            order=[status.descending, _BY_NODE],
            rows=[f"{series} and {to_do}" for series in (versions, queries.INSTALLED)],
        ).no_value(faults.NONE_REPORTED)
    )
    board.with_panel(
        table(
            "Being changed",
            "Nodes that a rollout has begun and not finished. A rebooting node is missing until it answers again.",
            [*columns.WHERE, Column("Phase", "phase", 160), Column("Target", "target", 110), deadline],
            order=[deadline.descending, _BY_NODE],
            rows=[per_node(ours("rollout_phase"), "phase", "target")],
        )
        .no_value(faults.NONE_REPORTED)
        .height(6)
    )

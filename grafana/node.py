"""The node dashboard: what is failing, then the workloads, the driver and GPUs, and the history."""

from __future__ import annotations

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import DashboardLinkType

from grafana import columns, faults, queries
from grafana.colours import AT_RISK, FAILS, NEUTRAL, NOT_KNOWN, OTHER_NEUTRAL, PLAIN
from grafana.frame import frame
from grafana.panels import Plot, counts_over_time, figure, timeline
from grafana.queries import NODE, WORKLOAD, how_many, in_state, ours, per_node, per_workload
from grafana.tables import Column, Grade, graded, table

# The dashboard usually shows one node, so only the Driver table spends a column on its cluster. Every table keeps
# the node's name, since several nodes can be chosen.
_CLUSTER = ["cluster"]
_BY_NODE = columns.NODE.ascending
_CRITICAL, _WARNING = (queries.firing(f'severity="{severity}"') for severity in ("critical", "warning"))


def node() -> dashboard.Dashboard:
    board = frame("cudafloor-node", "cudafloor / Node", "One node's compatibility card, and how it has changed.")
    # The link leaves out `instance`. Otherwise the fleet dashboard would show only this node.
    to_fleet = "/d/cudafloor-fleet?${datasource:queryparam}&${cluster:queryparam}"
    board.link(dashboard.DashboardLink("Fleet").type(DashboardLinkType.LINK).url(to_fleet).keep_time(True))
    for add_row in (_broken_now, _workloads, _host, _history):
        add_row(board)
    return board


def _broken_now(board: dashboard.Dashboard) -> None:
    at_risk = per_workload(in_state("workload_status", "status", "at_risk"))
    impact = columns.impact(NODE, queries.HOST_FAULTS, "host_finding")
    board.with_row(dashboard.Row("Broken now"))
    for panel in (
        faults.failing_workload_count(),
        figure(
            "Critical alerts",
            "Critical alerts that are firing, whether silenced or not. Needs the rule files.",
            how_many(_CRITICAL, f"{queries.LISTED} and {queries.ANSWERING}"),
            FAILS,
        ),
        figure(
            "Host status",
            "The status of the driver, the GPUs and the fabric. Workloads can fail on a host that is ok.",
            f"max({columns.HOST_STATUS.source})",
            words=columns.HOST_STATUS.words,
        ),
        figure("GPUs missing", "Expected GPUs that the driver cannot use.", f"sum({queries.GPUS_MISSING})", FAILS),
        faults.unknown_workload_count(),
        figure(
            "Workloads at risk",
            "Workloads with a finding that may make them fail.",
            how_many(at_risk, queries.SEES_WORKLOADS),
            AT_RISK,
        ),
    ):
        board.with_panel(panel)
    board.with_panel(faults.failing_workloads([columns.NARROW_NODE], _CLUSTER).height(9))
    board.with_panel(
        table(
            "Host findings",
            "What is wrong with the node itself. Run `cudafloor check` on it for the evidence and the fix.",
            [columns.NODE, columns.REASON, impact],
            order=[impact.descending, columns.REASON.ascending],
            hidden=_CLUSTER,
        )
        .no_value(faults.NONE_REPORTED)
        .span(11)
        .height(5)
    )
    board.with_panel(faults.not_known([columns.NODE], _CLUSTER).span(13).height(5))


def _workloads(board: dashboard.Dashboard) -> None:
    status = graded("Status", 110, WORKLOAD, columns.statuses("workload_status"))
    impact = columns.impact(WORKLOAD, queries.WORKLOAD_FAULTS, "workload_finding")
    needs = columns.branch("Needs", per_workload(ours("workload_required_branch")), 85)
    use_of_a_given_gpu = f"{ours('workload_gpu_in_use')} and {ours('workload_gpu_access')} == 1"
    outcomes = [
        Grade(outcome, colour, in_state("workload_outcome", "outcome", outcome))
        for outcome, colour in (("failed", FAILS), ("waiting", PLAIN), ("working", PLAIN))
    ]
    by_workload = columns.WORKLOAD.ascending
    board.with_row(dashboard.Row("Workloads"))
    board.with_panel(
        table(
            "Workloads",
            "Workloads that have CUDA or a GPU. One that has failed is remembered for a while. One that never uses its"
            " GPU may have fallen back to the CPU. Runs of one image that fail under new names are counted on the"
            " first of them.",
            [
                columns.NARROW_NODE,
                columns.WORKLOAD,
                status,
                graded("Outcome", 90, WORKLOAD, outcomes),
                Column("Runtime", "runtime", 105),
                columns.yes_or_no("Given a GPU", per_workload(ours("workload_gpu_access")), 125, PLAIN),
                columns.yes_or_no("Uses it", per_workload(use_of_a_given_gpu), 90, AT_RISK),
                columns.yes_or_no("Running", per_workload(ours("workload_running")), 100, AT_RISK),
                Column("Recent failures", per_workload(ours("workload_recent_failures")), 125, above_zero=FAILS),
                Column("Failed runs", per_workload(ours("workload_failed_runs")), 95, above_zero=FAILS),
            ],
            order=[status.descending, by_workload],
            hidden=_CLUSTER,
        )
    )
    board.with_panel(
        table(
            "Workload findings",
            "What is wrong with each workload. Run `cudafloor check` on the node for the evidence and the fix.",
            [columns.NARROW_NODE, columns.WORKLOAD, columns.REASON, impact],
            order=[impact.descending, by_workload, columns.REASON.ascending],
            hidden=[*_CLUSTER, "runtime"],
        ).no_value(faults.NONE_REPORTED)
    )
    board.with_panel(
        table(
            "Images and CUDA",
            "The CUDA that each workload bundles. Needs is the lowest driver branch for that CUDA.",
            [
                columns.NARROW_NODE,
                columns.WORKLOAD,
                columns.IMAGE,
                Column("Framework", "framework", 120),
                Column("Version", "framework_version", 125),
                Column("CUDA", "cuda", 80),
                needs,
            ],
            order=[needs.descending, by_workload],
            rows=[per_workload(ours("workload_info"), "image", "cuda", "framework", "framework_version")],
            hidden=[*_CLUSTER, "runtime"],
        )
    )


def _host(board: dashboard.Dashboard) -> None:
    gpu = Column("GPU", "gpu", 90)
    collector = Column("Collector", "collector", 130)
    working = columns.yes_or_no("Working", per_node(ours("scrape_collector_success"), "collector"), 125, NOT_KNOWN)
    last_success = per_node(ours("collector_last_success_timestamp_seconds"), "collector")
    would_break = Column("Would break", per_node(ours("branch_blockers"), "branch"), 130, above_zero=FAILS)
    fabric_states = {
        "completed": ("completed", PLAIN),
        "not_supported": ("not supported", PLAIN),
        "not_started": ("not started", AT_RISK),
        "in_progress": ("in progress", AT_RISK),
        "failed": ("failed", FAILS),
        "unhealthy": ("unhealthy", FAILS),
    }
    board.with_row(dashboard.Row("Driver and GPUs"))
    board.with_panel(
        table(
            "Driver",
            "The loaded kernel module, and the installed libraries. A dash means none, or not known.",
            [
                *columns.WHERE,
                columns.HOST_STATUS,
                columns.DRIVER,
                columns.INSTALLED,
                Column("Module", "module_flavor", 105),
                columns.SUPPORTS_CUDA,
                columns.NODE_FLOOR,
                columns.END_OF_LIFE,
                columns.SUPPORT,
            ],
            order=[columns.HOST_STATUS.descending, _BY_NODE],
            rows=[per_node(ours("driver_info"), "version", "cuda", "module_flavor"), queries.INSTALLED],
        ).height(4)
    )
    board.with_panel(
        table(
            "GPU count and fabric",
            "If no count is configured, the node's highest recent count is expected. A dash means not known.",
            [
                columns.NODE,
                columns.MISSING_GPUS,
                *columns.GPU_COUNTS,
                Column("Passed through", per_node(ours("gpus_passed_through")), 130),
                columns.FABRIC_READY,
                columns.FABRIC_MANAGER,
            ],
            order=[columns.MISSING_GPUS.descending, columns.FABRIC_READY.descending],
            rows=[queries.FABRIC_MANAGER],
            hidden=_CLUSTER,
        ).height(4)
    )
    board.with_panel(
        table(
            "GPUs",
            "Each GPU that is not known to be lost.",
            [
                columns.NARROW_NODE,
                gpu,
                Column("Model", "name"),
                Column("Capability", "compute_capability", 110),
                Column("PCI address", "pci_bus_id", 145),
                Column("UUID", "uuid", 370),
                Column("Fabric", "state", 115, fabric_states),
                columns.yes_or_no("Persistence", per_node(ours("gpu_persistence_mode"), "gpu"), 120, AT_RISK),
            ],
            order=[_BY_NODE, gpu.ascending],
            rows=[
                per_node(ours("gpu_info"), "gpu", "name", "compute_capability", "pci_bus_id", "uuid"),
                per_node(f"{ours('gpu_fabric_state')} == 1", "gpu", "state"),
            ],
            hidden=_CLUSTER,
        ).height(11)
    )
    board.with_panel(
        table(
            "Collectors",
            "While a collector is failing, whatever it reads is not known.",
            [columns.NODE, collector, working, Column("Age of its data", f"time() - {last_success}", 125, unit="s")],
            order=[working.ascending, collector.ascending],
            hidden=_CLUSTER,
        ).span(12)
    )
    board.with_panel(
        table(
            "Supported branches",
            "What each branch would do to the GPU workloads that work here now.",
            [
                columns.NODE,
                columns.BRANCH,
                would_break,
                Column("Not known", per_node(ours("branch_unknown_workloads"), "branch"), 100, above_zero=NOT_KNOWN),
            ],
            order=[would_break.descending, columns.BRANCH.ascending],
            hidden=_CLUSTER,
        ).span(12)
    )


def _history(board: dashboard.Dashboard) -> None:
    def plot(expression: str, name: str, colour: str) -> Plot:
        return Plot(expression, "{{instance}} " + name, colour)

    def host_findings(impact: str) -> str:
        return per_node(in_state("host_finding", "impact", impact), "reason")

    def workloads(status: str) -> str:
        series = ours("workload_status", f'status="{status}"')
        return f"sum by ({NODE}) ({per_workload(series)})"

    board.with_row(dashboard.Row("History"))
    for panel in (
        timeline(
            "Failing workloads over time",
            "When each workload had a fatal finding.",
            [plot(queries.WORKLOAD_FAULTS, "{{workload}}: {{reason}}", FAILS)],
        ),
        timeline(
            "Alerts",
            "When each alert fired, whether silenced or not. Critical alerts are red. Needs the rule files.",
            [
                plot(per_node(_CRITICAL, "alertname"), "{{alertname}}", FAILS),
                plot(per_node(_WARNING, "alertname"), "{{alertname}}", AT_RISK),
            ],
        ),
        timeline(
            "Host findings over time",
            "When the node had each finding. Fatal findings are red, risks are yellow, and notes are blue.",
            [
                plot(queries.HOST_FAULTS, "{{reason}}", FAILS),
                plot(host_findings("risk"), "{{reason}}", AT_RISK),
                plot(host_findings("note"), "{{reason}}", NEUTRAL),
            ],
        ),
        timeline(
            "Loaded driver",
            "A gap is a time with no driver, or no answer.",
            [plot(per_node(ours("driver_info"), "version"), "{{version}}", NEUTRAL)],
        ).height(4),
    ):
        board.with_panel(panel)
    counts = ((columns.EXPECTED_GPUS, PLAIN), (columns.GPUS_ON_BUS, OTHER_NEUTRAL), (columns.USABLE_GPUS, NEUTRAL))
    board.with_panel(
        counts_over_time(
            "GPUs over time",
            "A gap means not known.",
            [plot(column.source, column.title.lower(), colour) for column, colour in counts],
        )
    )
    board.with_panel(
        counts_over_time(
            "Workloads by status",
            "How many workloads had each status.",
            [plot(workloads(status), text, colour) for status, (text, colour) in columns.STATUSES.items()],
        )
    )

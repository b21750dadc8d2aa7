"""What both dashboards have around their panels: variables and time."""

from __future__ import annotations

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from grafana.panels import DATASOURCE


def frame(uid: str, title: str, description: str) -> dashboard.Dashboard:
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .description(description)
        .tags(["cudafloor"])
        .readonly()
        .refresh("1m")
        .time("now-24h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        # `.*` also matches where there is no such label.
        .with_variable(_choice("cluster", "cudafloor_build_info", everything=".*"))
        .with_variable(_choice("job", 'cudafloor_build_info{cluster=~"$cluster"}'))
        .with_variable(_choice("instance", 'cudafloor_build_info{cluster=~"$cluster", job=~"$job"}'))
    )


def label_variable(name: str, title: str, series: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(title)
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def _choice(label: str, series: str, everything: str = ".+") -> dashboard.QueryVariable:
    return (
        label_variable(label, label.title(), series, label)
        .multi(True)
        .include_all(True)
        .all_value(everything)
        .current(model.VariableOption(text="All", value="$__all"))
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )

"""The few kinds of panel that the dashboards are made of."""

from __future__ import annotations

import string
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
_Panel = TypeVar("_Panel", bargauge.Panel, stat.Panel, statetimeline.Panel, tables.Panel, timeseries.Panel)
_TO_NODE = (
    "/d/cudafloor-node?var-instance=${__value.raw}&${datasource:queryparam}&${cluster:queryparam}&${__url_time_range}"
)

Words = Mapping[str, tuple[str, str]]
"""For a value, the text and the colour that show it."""


class Column(NamedTuple):
    title: str
    source: str
    """A label, or the expression whose value it shows."""
    words: Words | None = None
    unit: str | None = None

    @property
    def is_label(self) -> bool:
        return self.source.isidentifier()


def table(title: str, description: str, columns: Sequence[Column], rows: Sequence[str] = ()) -> tables.Panel:
    """`rows` are the expressions that are there for their labels. All are merged by the labels that they share."""
    expressions = [*rows, *(column.source for column in columns if not column.is_label)]
    queries = dict(zip(string.ascii_uppercase, expressions, strict=False))
    values = {expression: "Value" if len(queries) == 1 else f"Value #{ref}" for ref, expression in queries.items()}
    fields = {column.source if column.is_label else values[column.source]: column for column in columns}
    panel = _described(tables.Panel(), title, description).filterable(True).no_value("-")
    for ref, expression in queries.items():
        panel.with_target(_query(ref, expression).instant().format(PromQueryFormat.TABLE))
    if len(queries) > 1:
        panel.with_transformation(model.DataTransformerConfig("merge", options={}))
    organize = {
        "excludeByName": dict.fromkeys(("Time", *(values[expression] for expression in rows)), True),
        "indexByName": {field: position for position, field in enumerate(fields)},
        "renameByName": {field: column.title for field, column in fields.items()},
    }
    panel.with_transformation(model.DataTransformerConfig("organize", options=organize))
    # Under the panel's unit, the label "13.0" would be shown as the number 13.
    panel.override_by_field_type("string", [model.DynamicConfigValue("unit", "string")])
    for column in columns:
        if properties := _properties(column):
            panel.override_by_name(column.title, [model.DynamicConfigValue(*pair) for pair in properties.items()])
    return panel


def figure(title: str, description: str, expression: str, above_zero: str | None = None) -> stat.Panel:
    """One number. With `above_zero` it is green at 0, and that colour from 1. No data is never green."""
    steps = [model.Threshold(None, "text")]
    if above_zero:
        steps += [model.Threshold(0, "green"), model.Threshold(1, above_zero)]
    return (
        _described(stat.Panel(), title, description)
        .with_target(_query("A", expression).instant())
        .reduce_options(_latest())
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .mappings([_no_data()])
        .span(4)
        .height(4)
    )


def bars(title: str, description: str, expression: str, label: str, prefix: str) -> bargauge.Panel:
    """A bar for each value of `label`."""
    return (
        _described(bargauge.Panel(), title, description)
        .with_target(_query("A", expression).instant())
        # A legend would not do: Grafana leaves that off a lone bar.
        .display_name(f"{prefix}${{__field.labels.{label}}}")
        .reduce_options(_latest())
        .orientation(kinds.VizOrientation.HORIZONTAL)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .min(0)
    )


def counts_over_time(title: str, description: str, by_legend: Mapping[str, str]) -> timeseries.Panel:
    panel = _described(timeseries.Panel(), title, description).min(0).decimals(0)
    for ref, (legend, expression) in zip(string.ascii_uppercase, by_legend.items(), strict=False):
        panel.with_target(_query(ref, expression).range().legend_format(legend))
    legend_options = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    return panel.line_interpolation(kinds.LineInterpolation.STEP_AFTER).legend(
        legend_options.placement(kinds.LegendPlacement.BOTTOM)
    )


def timeline(title: str, description: str, expression: str, legend: str, colour: str) -> statetimeline.Panel:
    """A band for each series, for as long as it existed."""
    return (
        _described(statetimeline.Panel(), title, description)
        .with_target(_query("A", expression).range().legend_format(legend))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(colour))
        .show_value(kinds.VisibilityMode.NEVER)
        .legend(common.VizLegendOptions().show_legend(False))
    )


def _described(panel: _Panel, title: str, description: str) -> _Panel:
    return panel.title(title).description(description).datasource(DATASOURCE).unit("none").span(12).height(8)


def _query(ref: str, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ref).datasource(DATASOURCE).expr(expression)


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _no_data() -> model.SpecialValueMap:
    result = model.ValueMappingResult(text="No data", color="text")
    return model.SpecialValueMap(model.DashboardSpecialValueMapOptions(model.SpecialValueMatch.NULL, result))


def _properties(column: Column) -> dict[str, object]:
    properties: dict[str, object] = {"unit": column.unit} if column.unit else {}
    if column.source == "instance":
        properties["links"] = [{"title": "Open this node", "url": _TO_NODE}]
    if column.words:
        results = {value: model.ValueMappingResult(text, colour) for value, (text, colour) in column.words.items()}
        properties["mappings"] = [model.ValueMap(results)]
        properties["custom.cellOptions"] = {"type": "color-text"}
        # Grafana's default for any other value, or for none, is green.
        properties["color"] = {"mode": "fixed", "fixedColor": "text"}
    return properties

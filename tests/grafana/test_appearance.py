"""How the dashboards look: every table fits its panel, and each colour has one meaning."""

import pytest

from cudafloor.knowledge.reasons import Reason
from tests.grafana.viewer import DASHBOARDS, panels_of, settings_of

# In pixels, as @grafana/ui draws them.
SCROLL_BAR = 16
NARROWEST_SHARED_COLUMN = 150
CELL_PADDING = 13
HEADER_ICON = 22
CHARACTER = 7
"""The mean width of a character in a table's font."""
LONG_NAMES = {"Node": 250, "Workload": 300, "Image": 300}


def each(*types):
    panels = {
        f"{uid}: {panel['title']}": panel
        for uid, dashboard in DASHBOARDS.items()
        for panel in panels_of(dashboard)
        if panel["type"] in types
    }
    return pytest.mark.parametrize("panel", panels.values(), ids=panels.keys())


def room_in(panel):
    """In a window 1440 px wide."""
    return 59 * panel["gridPos"]["w"] - 10 - SCROLL_BAR


def column_widths(panel):
    """Columns with no width of their own share what is left."""
    widths = {title: settings.get("custom.width") for title, settings in settings_of(panel, "byName").items()}
    shared = [title for title, width in widths.items() if width is None]
    left = room_in(panel) - sum(filter(None, widths.values()))
    return widths | {title: max(NARROWEST_SHARED_COLUMN, left // len(shared)) for title in shared}


def words_in(settings):
    """The colour of each text that a value is shown as."""
    mappings = [mapping["options"] for mapping in settings.get("mappings", ()) if mapping["type"] == "value"]
    return {result["text"]: result["color"] for options in mappings for result in options.values()}


@each("table")
def test_a_table_fits_a_window_of_1440_pixels(panel):
    assert sum(column_widths(panel).values()) <= room_in(panel)


@each("table")
def test_each_column_has_room_for_its_heading_and_its_contents(panel):
    sorted_by = {order["displayName"] for order in panel["options"]["sortBy"]}
    widths = column_widths(panel)
    for title, settings in settings_of(panel, "byName").items():
        icons = (title in sorted_by) + settings.get("custom.filterable", False)
        longest = max(map(len, map(str, Reason) if title == "Reason" else words_in(settings)), default=0)
        assert widths[title] >= CELL_PADDING + CHARACTER * len(title) + HEADER_ICON * icons, title
        assert widths[title] >= CELL_PADDING + CHARACTER * longest, title
        assert widths[title] >= LONG_NAMES.get(title, 0), title


@each("table")
def test_a_cell_is_green_only_for_a_word_that_means_healthy(panel):
    for title, settings in settings_of(panel, "byName").items():
        green = {text for text, colour in words_in(settings).items() if colour == "green"}
        assert green <= {"ok", "running", "nothing seen"}, title
        if "custom.cellOptions" in settings:
            # An empty cell gets the colour of the first step.
            assert settings["thresholds"]["steps"][0]["color"] == "text", title


@each("stat")
def test_a_figure_with_no_data_is_not_green(panel):
    assert panel["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"] == "text"


@each("bargauge", "timeseries", "state-timeline")
def test_a_graph_takes_its_colours_from_what_it_shows(panel):
    assert panel["fieldConfig"]["defaults"]["color"] == {"mode": "fixed", "fixedColor": "text"}
    meanings = {"(end of life)": "yellow", "at risk": "yellow", "fails": "red"}
    meanings |= {"not known": "orange", "no answer": "orange"}
    for target in panel["targets"]:
        settings = settings_of(panel, "byFrameRefID")[target["refId"]]
        name, colour = target.get("legendFormat") or settings["displayName"], settings["color"]["fixedColor"]
        assert (colour == "green") == name.endswith(" ok"), name
        for ending, expected in meanings.items():
            assert colour == expected or not name.endswith(ending), name


def test_the_node_dashboard_opens_with_what_is_failing():
    panels = sorted(panels_of(DASHBOARDS["cudafloor-node"]), key=lambda p: (p["gridPos"]["y"], p["gridPos"]["x"]))
    assert panels[0]["title"] == "Workloads failing"
    assert next(panel["title"] for panel in panels if panel["type"] == "table") == "Failing workloads"

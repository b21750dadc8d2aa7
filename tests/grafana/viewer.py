"""What Grafana would get from Prometheus for a dashboard, put together as its transformations say."""

import json
import re
import time
from pathlib import Path

import requests

FOLDER = Path(__file__).parents[2] / "grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def panels_of(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def variables_of(dashboard):
    return {variable["name"]: variable for variable in dashboard["templating"]["list"]}


class Viewer:
    def __init__(self, url, uid, **chosen):
        """A variable that is not chosen is on All."""
        self._url = url
        self._panels = {panel["title"]: panel for panel in panels_of(DASHBOARDS[uid])}
        self._variables = variables_of(DASHBOARDS[uid])
        self._values = {name: v["allValue"] for name, v in self._variables.items() if "allValue" in v} | chosen

    def options(self, variable):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", self._variables[variable]["query"]).groups()
        return self._ask(f"label/{label}/values", {"match[]": self._filled(series)})

    def missing_columns(self, title):
        """Those that a transformation names, and no query gave."""
        panel = self._panels[title]
        named = {name for step in panel["transformations"] for option in step["options"].values() for name in option}
        return named - {column for frame in self._frames(panel) for row in frame for column in row}

    def table(self, title, *columns):
        """The sorted rows of those columns, with each value as its mapping shows it."""
        panel = self._panels[title]
        frames = self._frames(panel)
        for step in panel["transformations"]:
            frames = {"merge": _merged, "organize": _organized}[step["id"]](frames, step["options"])
        words = {
            override["matcher"]["options"]: setting["value"][0]["options"]
            for override in panel["fieldConfig"]["overrides"]
            for setting in override["properties"]
            if setting["id"] == "mappings"
        }

        def cell(row, column):
            value = row.get(column) if row.get(column) != "" else None
            return words[column][str(value)]["text"] if column in words and value is not None else value

        (rows,) = frames
        return sorted((tuple(cell(row, column) for column in columns) for row in rows), key=str)

    def figures(self, title):
        """The latest value of each series, by the name that it is shown under."""
        panel, now = self._panels[title], time.time()
        shown = {}
        for target in panel["targets"]:
            query = {"query": self._filled(target["expr"])}
            if target["range"]:
                result = self._ask("query_range", query | {"start": now - 300, "end": now, "step": 1})
            else:
                result = self._ask("query", query)
            template = target.get("legendFormat") or panel["fieldConfig"]["defaults"].get("displayName", "")
            template = re.sub(r"(?:{{|\${__field\.labels\.)(\w+)}+", r"{\1}", template)
            for series in result["result"]:
                name = template.format_map(series["metric"])
                assert name not in shown
                shown[name] = float(series.get("values", [series.get("value")])[-1][1])
        return shown

    def figure(self, title):
        return self.figures(title).get("")

    def _frames(self, panel):
        """As the Prometheus data source's table format has them: a column for each label of any series."""
        frames, now = [], time.time()
        for target in panel["targets"]:
            result = self._ask("query", {"query": self._filled(target["expr"]), "time": now})["result"]
            value = f"Value #{target['refId']}" if len(panel["targets"]) > 1 else "Value"
            blank = {label: "" for series in result for label in series["metric"]}
            frames.append([{"Time": now, **blank, **s["metric"], value: json.loads(s["value"][1])} for s in result])
        return frames

    def _filled(self, expression):
        return re.sub(r"\$([a-z]+)", lambda variable: self._values[variable[1]], expression)

    def _ask(self, path, parameters):
        answer = requests.get(f"{self._url}/api/v1/{path}", params=parameters, timeout=20).json()
        assert (answer["status"], answer.get("warnings")) == ("success", None), answer
        return answer["data"]


def _merged(frames, _):
    """A row joins every earlier one that it does not contradict."""
    rows = []
    for row in (row for frame in frames for row in frame):
        agreeing = [old for old in rows if all(old.get(column, value) == value for column, value in row.items())]
        for old in agreeing:
            old.update(row)
        if not agreeing:
            rows.append(dict(row))
    return [rows]


def _organized(frames, options):
    """A column that is neither hidden nor given a title is an error here."""
    (rows,) = frames
    titles, hidden = options["renameByName"], options["excludeByName"]
    return [[{titles[column]: value for column, value in row.items() if column not in hidden} for row in rows]]

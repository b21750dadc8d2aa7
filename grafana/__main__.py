"""`make dashboards`."""

from __future__ import annotations

from pathlib import Path

from grafana.dashboard_files import dashboard_files


def main() -> None:
    for name, text in dashboard_files().items():
        path = Path(__file__).with_name(name)
        path.write_text(text, encoding="utf-8")
        print(path)


if __name__ == "__main__":
    main()

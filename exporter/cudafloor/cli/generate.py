"""`cudafloor generate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cudafloor.inputs.errors import InputError

if TYPE_CHECKING:
    from cudafloor.monitoring.settings import AlertSettings


@click.command()
@click.argument("kind", type=click.Choice(["rules", "alertmanager", "dashboards", "runbooks", "advisories"]))
@click.option("--output", metavar="DIR", help="Where to write the files. It is created if need be.")
@click.option(
    "--from", "bulletins", metavar="DIR", help="For advisories: a copy of github.com/NVIDIA/product-security."
)
@click.option("--settings", "settings_file", metavar="FILE", help="The alert settings that differ from the defaults.")
@click.option("--runbook-url", metavar="URL", help="Where people can read runbooks.md. Each alert links to it.")
@click.option("--grafana-url", metavar="URL", help="Where Grafana is. Each alert links to a dashboard there.")
@click.option("--force", is_flag=True, help="Replace files that have other content.")
def generate(
    kind: str,
    output: str | None,
    bulletins: str | None,
    settings_file: str | None,
    runbook_url: str | None,
    grafana_url: str | None,
    force: bool,
) -> None:
    """Write the files for Prometheus, Alertmanager or Grafana, or rows for the config file.

    \b
    rules         Prometheus's rule files
    alertmanager  An example alertmanager.yml
    dashboards    Grafana's dashboards, and files that provision them
    runbooks      What to do about each alert and each reason, as Markdown
    advisories    Rows for `tables`, from NVIDIA's security bulletins. They are printed if there is no --output
    """
    from cudafloor.knowledge.csaf import advisories_yaml
    from cudafloor.monitoring.output import with_checksum, write_files
    from cudafloor.monitoring.settings import DEFAULTS, load_settings, with_links

    for flag, path in {"--output": output, "--from": bulletins, "--settings": settings_file}.items():
        if path is not None and not path.strip():  # an unset variable must not mean "here", or "the defaults"
            raise InputError(f"{flag} is empty")
    if (kind == "advisories") != bool(bulletins):
        raise InputError("--from is only for advisories" if bulletins else "give --from DIR, with NVIDIA's CSAF files")
    if bulletins:
        files = {"advisories.yml": with_checksum(advisories_yaml(Path(bulletins)))}
    elif output:
        files = _files(kind, with_links(load_settings(Path(settings_file or DEFAULTS)), runbook_url, grafana_url))
    else:
        raise InputError("give --output DIR")
    if not output:
        click.echo(files["advisories.yml"], nl=False)
        return
    for written in write_files(files, Path(output), force=force):
        click.echo(written)


def _files(kind: str, settings: AlertSettings) -> dict[str, str]:
    from cudafloor import shipped
    from cudafloor.monitoring.alertmanager import alertmanager_config
    from cudafloor.monitoring.rule_files import rule_files
    from cudafloor.monitoring.runbooks import runbook_files

    if kind == "rules":
        return rule_files(settings)
    if kind == "alertmanager":
        return {"alertmanager.yml": alertmanager_config(settings)}
    if kind == "dashboards":
        return {name: path.read_text(encoding="utf-8") for name, path in shipped.files("grafana").items()}
    return runbook_files()

"""`cudafloor serve`."""

from __future__ import annotations

import click

from cudafloor.cli.options import NodeFlags, common_options, node_options
from cudafloor.config.file import Config
from cudafloor.inputs.errors import InputError


@click.command()
@click.option(
    "--web.listen-address",
    "addresses",
    multiple=True,
    default=[":10835"],
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen. May be repeated.",
)
@click.option(
    "--web.config.file",
    "web_config",
    metavar="FILE",
    help="A file that sets up TLS and basic authentication, in Prometheus's format.",
)
@click.option(
    "--card",
    "card_file",
    metavar="FILE",
    help="Serve a saved card instead of this host. It is read again when it changes.",
)
@node_options
@common_options
def serve(
    addresses: tuple[str, ...], web_config: str | None, card_file: str | None, node: NodeFlags, config: Config
) -> None:
    """Run the Prometheus exporter."""
    from cudafloor.collect.card_file import CardFile
    from cudafloor.collect.node import LiveNode
    from cudafloor.inputs.yaml_file import load_yaml
    from cudafloor.server import exporter
    from cudafloor.server.access import WebAccess
    from cudafloor.server.listen import bind
    from cudafloor.server.web_config import WebConfig

    tables, settings = config.all_tables(), node.settings(config)
    for flag, path in {"--card": card_file, "--web.config.file": web_config}.items():
        if path is not None and not path.strip():  # an unset variable must not mean "no TLS", or "this host"
            raise InputError(f"{flag} is empty")
    access = WebAccess(web_config, lambda path: load_yaml(path, WebConfig))
    source = CardFile(card_file, node.expected_of_card(config)) if card_file else LiveNode(settings, tables)
    exporter.run(source, tables, [bind(address) for address in addresses], access)

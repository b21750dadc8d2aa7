"""`cudafloor serve`."""

from __future__ import annotations

import click

from cudafloor.cli.config import Config
from cudafloor.cli.options import NodeFlags, common_options, node_options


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
@click.option("--card", "card_file", metavar="FILE", help="Serve a saved card, read again when it changes.")
@node_options
@common_options
def serve(addresses: tuple[str, ...], card_file: str | None, node: NodeFlags, config: Config) -> None:
    """Run the Prometheus exporter."""
    from cudafloor.collect.card_file import CardFile
    from cudafloor.collect.node import Node
    from cudafloor.server import exporter
    from cudafloor.server.listen import bind

    tables, settings = config.all_tables(), node.settings(config)
    source = CardFile(card_file, settings.expected_gpus) if card_file else Node(settings, tables)
    exporter.run(source, tables, [bind(address) for address in addresses])

"""Compares the verdict on a setup with its row, for each driver and GPU."""

from typing import NamedTuple

from cudafloor import judge, parse_card, with_driver
from cudafloor.knowledge.gpu_models import gpu_named
from cudafloor.knowledge.tables import builtin_tables
from tests.accuracy.setups import installed
from tests.support.cards import with_gpus
from tests.support.processes import cudafloor

_RIGHT_STATUS = {"runs": "ok", "partly": "at_risk", "fails": "fails"}


class Cell(NamedTuple):
    setup: str
    driver: str
    gpu: str
    truth: str
    status: str

    @property
    def is_right(self):
        return self.status == _RIGHT_STATUS[self.truth]

    @property
    def is_false_failure(self):
        return self.status == "fails" and self.truth != "fails"

    @property
    def is_missed_failure(self):
        """`check` exits 0, and the setup does not work."""
        return self.truth == "fails" and self.status in ("ok", "at_risk")


def cells(setup):
    """`check` reads the setup once, and its card is judged again for each cell."""
    with installed(setup) as path:
        card = parse_card(cudafloor("check", "--json", "--driver", "580", path).stdout)
    tables = builtin_tables()
    for truth, by_driver in setup["truth"].items():
        for driver, names in by_driver.items():
            for name in names:
                on_gpu = with_gpus(card, gpu_named(name, tables))
                yield Cell(setup["id"], driver, name, truth, str(judge(with_driver(on_gpu, driver)).status))

import pytest

from tests.support.exporter import Metrics
from tests.support.processes import cudafloor


@pytest.fixture
def look(host, tmp_path):
    """The stand-in host's metrics, through real pynvml. An empty venv is checked in place of its workloads."""

    def look(*flags):
        (tmp_path / "empty").mkdir(exist_ok=True)
        (tmp_path / "empty/pyvenv.cfg").touch()
        result = cudafloor("check", "--format", "prometheus", *host.flags, *flags, tmp_path / "empty", env=host.env)
        assert "Traceback" not in result.stderr
        metrics = Metrics(result.stdout)
        metrics.fatal = {sample.labels["reason"] for sample in metrics.find("host_finding", impact="fatal")}
        metrics.exit_status = result.returncode
        return metrics

    return look

"""The chart, and the Prometheus configuration that the Prometheus Operator makes of its PodMonitor."""

import subprocess
from pathlib import Path

import yaml

from tests.support import kubernetes

REPOSITORY = Path(__file__).parents[2]
CHART = REPOSITORY / "deploy/helm/cudafloor"
STACK_VALUES = CHART.with_name("kube-prometheus-stack.yaml")


def helm(*arguments):
    return subprocess.run([kubernetes.program("helm"), *map(str, arguments)], capture_output=True, text=True)


def rendered(*flags, chart=CHART):
    """The objects, by kind."""
    result = helm("template", "cudafloor", chart, "--set=image.repository=localhost/cudafloor", *flags)
    assert result.returncode == 0, result.stderr
    objects = {}
    for each in filter(None, yaml.safe_load_all(result.stdout)):
        objects.setdefault(each["kind"], []).append(each)
    return objects


def scrape_config(monitor, kubeconfig):
    """As generatePodMonitorConfig in the operator's pkg/prometheus/promcfg.go: its own rules, then the monitor's."""
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    meta = "__meta_kubernetes_"
    kept = {f"pod_label_{key}": value for key, value in monitor["spec"]["selector"]["matchLabels"].items()}
    kept |= {"pod_container_port_name": endpoint["port"], "pod_phase": "Running"}
    names = {"namespace": "namespace", "container": "pod_container_name", "pod": "pod_name"}
    spelling = {"sourceLabels": "source_labels", "targetLabel": "target_label"}
    underscored = str.maketrans("./", "__")
    return {
        "job_name": f"{monitor['metadata']['namespace']}/{monitor['metadata']['name']}",
        "honor_labels": endpoint["honorLabels"],
        "kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": str(kubeconfig)}],
        "relabel_configs": [
            *(
                {"action": "keep", "source_labels": [meta + key.translate(underscored)], "regex": value}
                for key, value in kept.items()
            ),
            *({"source_labels": [meta + source], "target_label": label} for label, source in names.items()),
            *({spelling.get(key, key): value for key, value in rule.items()} for rule in endpoint["relabelings"]),
        ],
    }

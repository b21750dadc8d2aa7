---
all:
  vars:
    cudafloor_alertmanager: {url: "http://alertmanager.example.org:9093"}
    cudafloor_batch_size: 2
    cudafloor_max_unavailable: 25%
  children:
    # The exporter comes from cudafloor.fleet.install, and Prometheus reads the file of targets that it writes.
    training:
      hosts:
        gpu[01:08].example.org:
      vars:
        cudafloor_prometheus: {url: "http://prometheus.example.org:9090"}
        cudafloor_drains: [slurm]
        cudafloor_drain_timeout: 86400
        cudafloor_waivers:
          - {image: "legacy:v1", reason: driver_below_floor, why: It is retired on Friday}
    # The exporter is a pod, whose address changes at each reboot. Its `node` label does not.
    serving:
      hosts:
        k8s-gpu[1:4]:
      vars:
        cudafloor_prometheus:
          url: https://mimir.example.org/prometheus
          headers: {X-Scope-OrgID: serving}
          bearer_token_file: /etc/cudafloor/mimir.token
          selector: cluster="eu"
          node_label: node
        cudafloor_alert_labels: {cluster: eu}
        cudafloor_drains: [kubernetes]
        cudafloor_kubectl: [kubectl, --context, eu]

---
# The defaults are in defaults/main.yml.
argument_specs:
  main:
    short_description: Check the nodes for a change of driver, and queue them
    options:
      cudafloor_driver_version:
        type: str
        description: The full version to install, such as `580.95.05`. `rollback` ignores it.
      cudafloor_prometheus:
        type: dict
        description: >-
          The `prometheus` section of cudafloor's config file: `url`, and `node_label`, `selector`, `headers`,
          `bearer_token_file`, `ca_file` and so on.
      cudafloor_alertmanager:
        type: dict
        description: >-
          `url`, and any of `headers`, `bearer_token_file`, `username`, `password_file`, `ca_file`, `cert_file` and
          `key_file`.
      cudafloor_instance:
        type: str
        description: The node's value of the node label in Prometheus.
      cudafloor_look_back:
        type: str
        description: Workloads seen this long ago still count.
      cudafloor_waivers:
        type: list
        elements: dict
        description: Findings that do not block, each with `image`, `reason` and `why`.
      cudafloor_tables:
        type: dict
        description: The `tables` section of cudafloor's config file.
      cudafloor_batch_size:
        type: str
        description: Nodes in a batch, or a percentage.
      cudafloor_max_unavailable:
        type: str
        description: Nodes that may be out at once, for any reason, or a percentage. At least one.
      cudafloor_window_end:
        type: raw
        description: >-
          A time such as `2027-01-31T06:00+01:00`. No node is begun that would, going by the slowest so far, still be
          out then.
      cudafloor_canary:
        type: bool
        description: Set it on the node that is to go first.
      cudafloor_allow_idle_canary:
        type: bool
        description: Go on although the canary ran no GPU workload.
      cudafloor_canary_soak:
        type: int
        description: Seconds in service before the canary's second gate.
      cudafloor_soak:
        type: int
        description: The same for the other nodes.
      cudafloor_repair:
        type: bool
        description: Include nodes that are already broken.
      cudafloor_take_over:
        type: bool
        description: Replace another rollout's claim. Only for one that has ended on another controller.
      cudafloor_drains:
        type: list
        elements: str
        choices: [auto, kubernetes, slurm, docker, podman]
        description: Any of `kubernetes`, `slurm`, `docker` and `podman`. `auto` takes those that the node runs.
      cudafloor_drain_timeout:
        type: int
        description: Seconds to wait for jobs to end.
      cudafloor_kill_jobs:
        type: bool
        description: At that timeout, end the jobs and destroy the `--rm` containers, and do not defer the node.
      cudafloor_stop_timeout:
        type: int
        description: Seconds that a container gets to stop.
      cudafloor_keep_containers:
        type: list
        elements: str
        description: Shell patterns for the names or images of containers that a drain leaves alone, unless they are --rm.
      cudafloor_kubectl:
        type: list
        elements: str
        description: The command on the controller, with any `--context` or `--kubeconfig`.
      cudafloor_kubernetes_node:
        type: str
        description: The node's name in Kubernetes, if it is not its host name.
      cudafloor_kubernetes_drain_args:
        type: list
        elements: str
        description: More flags for `kubectl drain`, such as `--delete-emptydir-data`.
      cudafloor_slurm_node:
        type: str
        description: The node's name in Slurm, if it is not its short host name.
      cudafloor_drain_tasks:
        type: str
        description: The absolute path of the site's tasks to run before the drain.
      cudafloor_after_boot_tasks:
        type: str
        description: The same, after the reboot and before the gate.
      cudafloor_validate_tasks:
        type: str
        description: The same, after the smoke test. A failure rolls the node back.
      cudafloor_return_tasks:
        type: str
        description: The same, after the return to service.
      cudafloor_task_timeout:
        type: int
        description: Seconds for the install, and for each file of the site's tasks.
      cudafloor_reboot_timeout:
        type: int
        description: Seconds for the node to come back.
      cudafloor_gate_timeout:
        type: int
        description: Seconds for it to show healthy.
      cudafloor_gate_scrapes:
        type: int
        description: Good scrapes in a row that a gate needs.
      cudafloor_settle:
        type: int
        description: Seconds that the silence may wait, after the return, for the reboot's own alerts to resolve.
      cudafloor_alert_labels:
        type: dict
        description: >-
          Labels that tell this fleet's alerts from another's, such as `cluster`. Silences keep to them, and the page
          carries them.
      cudafloor_alert_node_labels:
        type: list
        elements: str
        description: The labels by which any exporter's alerts name a node.
      cudafloor_package_renames:
        type: dict
        description: For an installed package, the one to take its place; or an empty name to drop it.
      cudafloor_min_free_mb:
        type: dict
        description: Free space that each path must have.
      cudafloor_report_file:
        type: str
        description: Where the controller writes the report.

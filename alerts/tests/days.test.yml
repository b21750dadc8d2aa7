# What takes days, in steps of half an hour.
rule_files: [../cudafloor-nodes.rules.yml, ../cudafloor-exporter.rules.yml]
evaluation_interval: 30m
group_eval_order: [cudafloor-gpu-history, cudafloor-nodes, cudafloor-exporter]

tests:
  - name: a fleet on two branches warns after three days, through a reboot; a rollout and two uniform fleets do not
    interval: 30m
    input_series:
      - {series: 'cudafloor_driver_branch{cluster="stuck",instance="a"}', values: 580x200}
      - {series: 'cudafloor_driver_branch{cluster="stuck",instance="b"}', values: 570x49 stale 570x149}
      - {series: 'cudafloor_driver_branch{cluster="rolling",instance="a"}', values: 580x200}
      - {series: 'cudafloor_driver_branch{cluster="rolling",instance="b"}', values: 570x99 580x100}
      - {series: 'cudafloor_driver_branch{cluster="uniform",instance="a"}', values: 535x200}
      - {series: 'cudafloor_driver_branch{cluster="uniform",instance="b"}', values: 535x200}
      # Its old GPUs keep one node on R580. That excuses neither a node below that, nor the rest of a fleet.
      - {series: 'cudafloor_driver_branch{cluster="held",instance="v100"}', values: 580x200}
      - {series: 'cudafloor_gpus_last_branch{cluster="held",instance="v100"}', values: 580x200}
      - {series: 'cudafloor_driver_branch{cluster="held",instance="h100"}', values: 595x200}
      - {series: 'cudafloor_gpus_last_branch{cluster="stuck",instance="a"}', values: 580x200}
      - {series: 'cudafloor_gpus_last_branch{cluster="stuck",instance="b"}', values: 580x200}
    alert_rule_test:
      - {eval_time: 71h, alertname: CudaFleetOnSeveralBranches, exp_alerts: []}
      - eval_time: 72h
        alertname: CudaFleetOnSeveralBranches
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stuck}
            exp_annotations:
              summary: A fleet has stayed on several driver branches.
              description: >-
                The fleet has stayed on several driver branches, now 2. A workload that works on one node may fail on
                another.
                Runbook: cudafloor explain CudaFleetOnSeveralBranches

  - name: a lost GPU is missed for seven days, and a vanished exporter for thirty
    interval: 30m
    input_series:
      - {series: 'cudafloor_gpus{instance="a"}', values: 8 7x400}
      - {series: 'up{job="cudafloor",instance="a"}', values: 1x1500}
      - {series: 'up{job="cudafloor",instance="b"}', values: 1 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6d23h
        exp_samples: [{labels: '{alertname="CudaGpuLost"}', value: 1}, {labels: '{alertname="CudaExporterDown"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7d2h
        exp_samples: [{labels: '{alertname="CudaExporterDown"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 29d23h
        exp_samples: [{labels: '{alertname="CudaExporterDown"}', value: 1}]
      - {expr: ALERTS, eval_time: 30d2h, exp_samples: []}

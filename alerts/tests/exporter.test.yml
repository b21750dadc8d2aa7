rule_files: [../cudafloor-exporter.rules.yml]
evaluation_interval: 1m

tests:
  - name: an exporter that fails its scrapes and then vanishes is one alert until it is back
    interval: 1m
    input_series:
      - {series: 'up{cluster="east",job="monitoring/cudafloor",instance="a"}', values: 1x4 0x9 stale _x184 1x5}
      # Neither another exporter on the node, nor its namesake in another cluster, stands in for it.
      - {series: 'up{cluster="east",job="node",instance="a"}', values: 1x205}
      - {series: 'up{cluster="west",job="monitoring/cudafloor",instance="a"}', values: 1x205}
      - {series: 'up{job="node",instance="not-ours"}', values: 0x205}
    alert_rule_test:
      - {eval_time: 9m, alertname: CudaExporterDown, exp_alerts: []}
      - eval_time: 10m
        alertname: CudaExporterDown
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, job: monitoring/cudafloor, instance: a}
            exp_annotations:
              summary: A cudafloor exporter is down or has vanished.
              description: >-
                The exporter on a does not answer, or has left service discovery. No new fault on that node can raise
                an alert.
                Runbook: cudafloor explain CudaExporterDown
      - {eval_time: 201m, alertname: CudaExporterDown, exp_alerts: []}
      - {eval_time: 100m, alertname: CudaExporterAbsent, exp_alerts: []}
    promql_expr_test:
      - expr: sum by (cluster, instance) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 205m
        exp_samples: [{labels: '{cluster="east",instance="a"}', value: 191}]

  - name: one that never answered is found by its job, and one that did under any job
    interval: 1m
    input_series:
      - {series: 'up{job="cudafloor",instance="never"}', values: 0x15}
      - {series: 'up{job="gpu-health",instance="once"}', values: 1x4 0x10}
      - {series: 'cudafloor_build_info{job="gpu-health",instance="once",version="1"}', values: 1x4 stale}
      - {series: 'up{job="gpu-health",instance="upgraded"}', values: 1x15}
      - {series: 'cudafloor_build_info{job="gpu-health",instance="upgraded",version="1"}', values: 1x4}
      - {series: 'cudafloor_build_info{job="gpu-health",instance="upgraded",version="2"}', values: _x5 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="CudaExporterDown",instance="never"}', value: 1}
          - {labels: '{alertname="CudaExporterDown",instance="once"}', value: 1}

  - name: a node that is back under another address or other labels has not vanished
    interval: 1m
    input_series:
      - {series: 'up{job="cudafloor",instance="old:10835",node="a"}', values: 1x4 stale}
      - {series: 'up{job="cudafloor",instance="new:10835",node="a"}', values: _x7 1x20}
      - {series: 'up{job="cudafloor",instance="b"}', values: 1x4 stale}
      - {series: 'up{job="cudafloor",instance="b",rack="7"}', values: _x5 1x22}
      - {series: 'up{job="cudafloor",instance="gone"}', values: 1x4 stale}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 25m
        exp_samples: [{labels: '{instance="gone"}', value: 1}]

  - name: rules with no exporter at all say so
    interval: 1m
    input_series:
      - {series: 'up{job="node",instance="a"}', values: 1x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: CudaExporterAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus has no cudafloor exporter to scrape.
              description: >-
                These rules are loaded, but no target is a cudafloor exporter, so none of them can fire.
                Runbook: cudafloor explain CudaExporterAbsent

  - name: a failing collector is blind and not also stale; old data is stale; NVML's slowest pace is neither
    interval: 1m
    input_series:
      - {series: 'cudafloor_scrape_collector_success{instance="a",collector="workloads"}', values: 0x20 1x5}
      - {series: 'cudafloor_collector_last_success_timestamp_seconds{instance="a",collector="workloads"}', values: 0x20 1260+60x5}
      - {series: 'cudafloor_scrape_collector_success{instance="a",collector="pci"}', values: 1x25}
      - {series: 'cudafloor_collector_last_success_timestamp_seconds{instance="a",collector="pci"}', values: 0x20 1260+60x5}
      - {series: 'cudafloor_scrape_collector_success{instance="a",collector="nvml"}', values: 1x9 0 0 1x13}
      - series: cudafloor_collector_last_success_timestamp_seconds{instance="a",collector="nvml"}
        values: 0x3 200x2 400x4 720x3 920x2 1120x2 1320x3
    alert_rule_test:
      - eval_time: 16m
        alertname: CudaExporterBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, collector: workloads}
            exp_annotations:
              summary: A collector of a cudafloor exporter is failing.
              description: >-
                The workloads collector on a is failing, so faults in what it reads raise no alert.
                Runbook: cudafloor explain CudaExporterBlind
      - eval_time: 16m
        alertname: CudaExporterStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, collector: pci}
            exp_annotations:
              summary: A cudafloor exporter serves old data.
              description: >-
                The data of the pci collector on a is 16m 0s old.
                Runbook: cudafloor explain CudaExporterStale
      - {eval_time: 25m, alertname: CudaExporterBlind, exp_alerts: []}
      - {eval_time: 25m, alertname: CudaExporterStale, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing",collector="nvml"}[1h])', eval_time: 25m, exp_samples: []}

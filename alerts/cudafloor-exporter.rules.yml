# Written by `cudafloor generate rules`, or by `make alerts`. Change the settings, not this file.
groups:
  - name: cudafloor-exporter
    rules:
      # `up`, for the exporter's jobs and for any other target that turns out to be one.
      - record: instance:cudafloor_exporter:up
        expr: |-
          up{job=~".*cudafloor.*"}
          or (up and ignoring (version, exported_version) cudafloor_build_info)

      # Carries itself forward for a target that has gone, until its node is back, under whatever other labels.
      - record: instance:cudafloor_exporter:last_listed_timestamp_seconds
        expr: |-
          0 * instance:cudafloor_exporter:up + time()
          or (
            last_over_time(instance:cudafloor_exporter:last_listed_timestamp_seconds[1h]) > time() - 2592000  # forget_exporter_after
            unless on (cluster, instance) instance:cudafloor_exporter:up
            unless on (cluster, node) instance:cudafloor_exporter:up{node!=""}
          )

      - alert: CudaExporterDown
        expr: |-
          instance:cudafloor_exporter:last_listed_timestamp_seconds unless instance:cudafloor_exporter:up == 1
        for: 5m  # exporter_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A cudafloor exporter is down or has vanished.
          description: >-
            The exporter on {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }}
            ({{ . }}){{ end }}{{ end }} does not answer, or has left service discovery. No new fault on that node can
            raise an alert.
            Runbook: cudafloor explain CudaExporterDown

      - alert: CudaExporterAbsent
        expr: |-
          absent(instance:cudafloor_exporter:last_listed_timestamp_seconds) and absent(cudafloor_build_info)
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no cudafloor exporter to scrape.
          description: >-
            These rules are loaded, but no target is a cudafloor exporter, so none of them can fire.
            Runbook: cudafloor explain CudaExporterAbsent

      - alert: CudaExporterBlind
        expr: |-
          cudafloor_scrape_collector_success == 0
        for: 5m  # exporter_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A collector of a cudafloor exporter is failing.
          description: >-
            The {{ $labels.collector }} collector on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} is
            failing, so faults in what it reads raise no alert.
            Runbook: cudafloor explain CudaExporterBlind

      - alert: CudaExporterStale
        expr: |-
          time() - cudafloor_collector_last_success_timestamp_seconds > 600  # stale_after
          unless cudafloor_scrape_collector_success == 0
        for: 5m  # exporter_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A cudafloor exporter serves old data.
          description: >-
            The data of the {{ $labels.collector }} collector on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} is
            {{ $value | humanizeDuration }} old.
            Runbook: cudafloor explain CudaExporterStale
# cudafloor replaces this file only if it is unedited. Checksum: 2344c1e2524559eb

# Written by `cudafloor generate rules`, or by `make alerts`. Change the settings, not this file.
groups:
  # Days of samples for every node are costly to read, so this is done seldom.
  - name: cudafloor-gpu-history
    interval: 3m
    rules:
      - record: instance:cudafloor_gpus:max_over_time
        expr: max_over_time(cudafloor_gpus[7d])
      - record: instance:cudafloor_gpus_on_bus:max_over_time
        expr: max_over_time(cudafloor_gpus_on_bus[7d])
      - record: instance:cudafloor_gpus_passed_through:min_over_time
        expr: min_over_time(cudafloor_gpus_passed_through[7d])

  - name: cudafloor-nodes
    rules:
      # When a node that came up without a driver should have one. While the driver is loaded this is minus the time,
      # and once it has gone, the time at which it went. In turn: a new boot; a wait that goes on, also over one failed
      # scrape; a driver that has just gone; and a node that is new to us, or back after a gap.
      - record: instance:cudafloor_driver:due_timestamp_seconds
        expr: |-
          -(cudafloor_driver_loaded == 1) - time()
          or (
            (
                 (time() - cudafloor_uptime_seconds > abs(last_over_time(instance:cudafloor_driver:due_timestamp_seconds[1h])))
                 + 1320  # boot_grace
              or last_over_time(instance:cudafloor_driver:due_timestamp_seconds[150s]) >= 0
              or -instance:cudafloor_driver:due_timestamp_seconds - 1
              or cudafloor_driver_loaded + time() + 1320  # boot_grace
            )
            and cudafloor_driver_loaded == 0
          )

      # The GPU Operator replaces a driver without a reboot. These are the last moments, within the grace, at which a
      # loaded driver came from a container, and at which one had libraries on disk.
      - record: instance:cudafloor_driver:last_in_container_timestamp_seconds
        expr: |-
          time() * (cudafloor_driver_in_container == 1)
          or last_over_time(instance:cudafloor_driver:last_in_container_timestamp_seconds[1h]) > time() - 1320  # boot_grace
      - record: instance:cudafloor_driver:last_installed_timestamp_seconds
        expr: |-
          time() * (cudafloor_driver_loaded == 1 and ignoring (version) last_over_time(cudafloor_driver_installed_info[1h]))
          or last_over_time(instance:cudafloor_driver:last_installed_timestamp_seconds[1h]) > time() - 1320  # boot_grace

      # Nothing that a missing driver explains may page while the node boots, or while its driver is being replaced.
      # A node that has long been up is not booting.
      - record: instance:cudafloor_driver:awaited
        expr: |-
          group without (reason, impact) (cudafloor_host_finding{reason="driver_missing"} == 1)
          and (
              instance:cudafloor_driver:due_timestamp_seconds > time()
              unless cudafloor_uptime_seconds > 2 * 1320  # boot_grace
            or
              instance:cudafloor_driver:last_in_container_timestamp_seconds
            or
              instance:cudafloor_driver:last_installed_timestamp_seconds unless ignoring (version) cudafloor_driver_installed_info
          )

      # NVML's last count remains while it gives no answer, so a lost GPU stays lost until it is seen working.
      - record: instance:cudafloor_gpus:last_counted
        expr: |-
          cudafloor_gpus
          or (
            last_over_time(instance:cudafloor_gpus:last_counted[10m]) and ignoring (error) cudafloor_nvml_error_info
            unless changes(cudafloor_gpus_passed_through[11m]) > 0
          )

      # GPUs that were given to virtual machines have not been lost.
      - record: instance:cudafloor_gpus_passed_through:newly
        expr: cudafloor_gpus_passed_through - instance:cudafloor_gpus_passed_through:min_over_time

      # How many GPUs a node lacks. With no expected count, each count is compared with its own history.
      # GPUs that the driver refuses are not usable either, but have their own alert.
      - record: instance:cudafloor_gpus:missing
        expr: |-
          (
              (
                cudafloor_gpus_expected - instance:cudafloor_gpus:last_counted > 0
                or (
                  instance:cudafloor_gpus:max_over_time
                  - (instance:cudafloor_gpus:last_counted + instance:cudafloor_gpus_passed_through:newly
                     or instance:cudafloor_gpus:last_counted) > 0
                  unless cudafloor_gpus_expected
                )
              )
            unless ignoring (reason, impact)
              cudafloor_host_finding{reason=~"gpu_unsupported_by_driver|wrong_module_flavor"} == 1
          )
          or (
            instance:cudafloor_gpus_on_bus:max_over_time
            - (cudafloor_gpus_on_bus + instance:cudafloor_gpus_passed_through:newly
               or cudafloor_gpus_on_bus) > 0
            unless cudafloor_gpus_expected
          )

      # Each page below has a record of when its fault was last seen. That holds a page which has fired for as long as
      # the exporter cannot tell whether the fault has gone.
      - record: instance:cudafloor_driver_missing:last_seen_timestamp_seconds
        expr: |-
          time() * group without () (
            group without (reason, impact) (cudafloor_host_finding{reason="driver_missing"} == 1)
            unless instance:cudafloor_driver:awaited
          )
          or ignoring () (
            instance:cudafloor_driver_missing:last_seen_timestamp_seconds > time() - 86400  # hold_pages_for
            and on (cluster, instance) ALERTS{alertname=~"CudaDriverMissing", alertstate="firing"}
            and ignoring (collector, error) (
              (last_over_time(instance:cudafloor_exporter:last_listed_timestamp_seconds[7m]) unless up == 1)
              or cudafloor_scrape_collector_success{collector=~"driver|card"} == 0
              or instance:cudafloor_driver:awaited
            )
          )

      - alert: CudaDriverMissing
        expr: |-
          instance:cudafloor_driver_missing:last_seen_timestamp_seconds
        for: 2m  # node_for
        keep_firing_for: 1m
        labels:
          severity: critical
        annotations:
          summary: A GPU node has no NVIDIA driver loaded.
          description: >-
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }}
            should have GPUs, but no NVIDIA kernel module is loaded. No workload there can use a GPU.
            Runbook: cudafloor explain CudaDriverMissing

      - record: instance:cudafloor_driver_mismatch:last_seen_timestamp_seconds
        expr: |-
          time() * group without () (
            group without (reason, impact) (cudafloor_host_finding{reason="driver_mismatch"} == 1)
            * ignoring (version, branch, branch_type, cuda, module_flavor, version_loaded)
              group_left (version_loaded) topk without (version, branch, branch_type, cuda, module_flavor, version_loaded) (
                1,
                label_replace(timestamp(cudafloor_driver_info), "version_loaded", "$1", "version", "(.*)")
                or -group without (reason, impact) (cudafloor_host_finding{reason="driver_mismatch"} == 1)
              )
            * ignoring (version, version_loaded, version_installed)
              group_left (version_installed) topk without (version, version_loaded, version_installed) (
                1,
                label_replace(timestamp(cudafloor_driver_installed_info), "version_installed", "$1", "version", "(.*)")
                or -group without (reason, impact) (cudafloor_host_finding{reason="driver_mismatch"} == 1)
              )
          )
          or ignoring (version_loaded, version_installed) (
            instance:cudafloor_driver_mismatch:last_seen_timestamp_seconds > time() - 86400  # hold_pages_for
            and on (cluster, instance) ALERTS{alertname=~"CudaDriverMismatch", alertstate="firing"}
            and ignoring (collector, error, version_loaded, version_installed) (
              (last_over_time(instance:cudafloor_exporter:last_listed_timestamp_seconds[7m]) unless up == 1)
              or cudafloor_scrape_collector_success{collector=~"driver|card"} == 0
              or cudafloor_nvml_error_info{error="Pending"}
            )
          )

      - alert: CudaDriverMismatch
        expr: |-
          topk without (version_loaded, version_installed) (1, instance:cudafloor_driver_mismatch:last_seen_timestamp_seconds)
        for: 2m  # node_for
        keep_firing_for: 1m
        labels:
          severity: critical
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          version_loaded: ""
          version_installed: ""
        annotations:
          summary: A node's kernel module and driver libraries differ.
          description: >-
            On {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }}
            the loaded kernel module{{ with $labels.version_loaded }} ({{ . }}){{ end }} and the driver libraries on
            disk{{ with $labels.version_installed }} ({{ . }}){{ end }} differ. No new CUDA process can start.
            Runbook: cudafloor explain CudaDriverMismatch

      - record: instance:cudafloor_gpu_lost:last_seen_timestamp_seconds
        expr: |-
          time() * group without () (
            count_values without () (
              "gpus_lost", instance:cudafloor_gpus:missing or group without (reason, impact) (cudafloor_host_finding{reason="gpu_missing"} == 1)
            )
            unless ignoring (gpus_lost) instance:cudafloor_driver:awaited
          )
          or ignoring (gpus_lost) (
            instance:cudafloor_gpu_lost:last_seen_timestamp_seconds > time() - 86400  # hold_pages_for
            and on (cluster, instance) ALERTS{alertname=~"CudaGpuLost", alertstate="firing"}
            and ignoring (collector, error, gpus_lost) (
              (last_over_time(instance:cudafloor_exporter:last_listed_timestamp_seconds[7m]) unless up == 1)
              or cudafloor_scrape_collector_success{collector=~"driver|card"} == 0
              or instance:cudafloor_driver:awaited
              or cudafloor_nvml_error_info{error!="NoDeviceAccess"}
            )
          )

      - alert: CudaGpuLost
        expr: |-
          topk without (gpus_lost) (1, instance:cudafloor_gpu_lost:last_seen_timestamp_seconds)
        for: 2m  # node_for
        keep_firing_for: 1m
        labels:
          severity: critical
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          gpus_lost: ""
        annotations:
          summary: A node has lost a GPU.
          description: >-
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} has
            lost {{ if eq $labels.gpus_lost "1" }}a GPU{{ else }}{{ $labels.gpus_lost }} GPUs{{ end }}.
            Runbook: cudafloor explain CudaGpuLost

      # Every fatal reason that has no alert of its own, so that none goes unheard.
      - record: instance:cudafloor_gpu_unusable:last_seen_timestamp_seconds
        expr: |-
          time() * group without () (
            group without (impact) (
              cudafloor_host_finding{impact="fatal", reason!~"driver_missing|driver_mismatch|gpu_missing|fabric_not_ready|mig_without_instance"} == 1
            )
            unless ignoring (reason) instance:cudafloor_driver:awaited
          )
          or ignoring () (
            instance:cudafloor_gpu_unusable:last_seen_timestamp_seconds > time() - 86400  # hold_pages_for
            and on (cluster, instance, reason) ALERTS{alertname=~"CudaNodeCannotUseGpu", alertstate="firing"}
            and ignoring (collector, error, reason) (
              (last_over_time(instance:cudafloor_exporter:last_listed_timestamp_seconds[7m]) unless up == 1)
              or cudafloor_scrape_collector_success{collector=~"driver|card"} == 0
              or instance:cudafloor_driver:awaited
              or cudafloor_nvml_error_info{error=~"Pending|Hung"}
            )
          )

      - alert: CudaNodeCannotUseGpu
        expr: |-
          instance:cudafloor_gpu_unusable:last_seen_timestamp_seconds
        for: 2m  # node_for
        keep_firing_for: 1m
        labels:
          severity: critical
        annotations:
          summary: A node's driver cannot run one of its GPUs.
          description: >-
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} has
            a GPU that it cannot use: {{ $labels.reason }}.
            Runbook: cudafloor explain CudaNodeCannotUseGpu

      # A GPU that the driver might refuse is left out: it is either a spare card, or about to page.
      - alert: CudaNodeAtRisk
        expr: |-
          group without (impact) (
            cudafloor_host_finding{impact="risk", reason!~"gpu_unsupported_by_driver|wrong_module_flavor|mig_without_instance"} == 1
          )
        for: 30m  # node_risk_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A node has a fault that can stop GPU workloads.
          description: >-
            GPU workloads on {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }}
            ({{ . }}){{ end }}{{ end }} are at risk: {{ $labels.reason }}.
            Runbook: cudafloor explain CudaNodeAtRisk

      - alert: CudaRolloutStalled
        expr: |-
          cudafloor_rollout_phase == 1
          and ignoring (phase, target) cudafloor_rollout_deadline_timestamp_seconds < time()
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          phase: ""
        annotations:
          summary: A driver rollout has left a node unfinished.
          description: >-
            The change of {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }}
            ({{ . }}){{ end }}{{ end }} to driver {{ $labels.target }} is past its deadline, in the phase
            {{ $labels.phase }}.
            Runbook: cudafloor explain CudaRolloutStalled

      - record: instance:cudafloor_fabric_not_ready:last_seen_timestamp_seconds
        expr: |-
          time() * group without () (
            (cudafloor_fabric_ready == 0 unless instance:cudafloor_driver:awaited)
            * ignoring (state, manager_state)
              group_left (manager_state) topk without (state, manager_state) (
                1,
                label_replace(cudafloor_fabric_manager_state == 1, "manager_state", "$1", "state", "(.*)")
                or -cudafloor_fabric_ready
              )
          )
          or ignoring (manager_state) (
            instance:cudafloor_fabric_not_ready:last_seen_timestamp_seconds > time() - 86400  # hold_pages_for
            and on (cluster, instance) ALERTS{alertname=~"CudaFabricNotReady", alertstate="firing"}
            and ignoring (collector, error, manager_state) (
              (last_over_time(instance:cudafloor_exporter:last_listed_timestamp_seconds[7m]) unless up == 1)
              or cudafloor_scrape_collector_success{collector=~"driver|card"} == 0
              or (instance:cudafloor_driver:awaited or cudafloor_nvml_error_info{error!="NoDeviceAccess"}) unless ignoring (error) cudafloor_fabric_ready == 1
            )
          )

      - alert: CudaFabricNotReady
        expr: |-
          topk without (manager_state) (1, instance:cudafloor_fabric_not_ready:last_seen_timestamp_seconds)
        for: 4m  # fabric_for
        keep_firing_for: 1m
        labels:
          severity: critical
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          manager_state: ""
        annotations:
          summary: A node's NVLink fabric is not ready.
          description: >-
            The NVLink fabric of {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }}
            ({{ . }}){{ end }}{{ end }} is not ready, so CUDA fails to start there. {{- with $labels.manager_state }}
            Fabric Manager's state: {{ . }}.{{ end }}
            Runbook: cudafloor explain CudaFabricNotReady

      - alert: CudaPersistenceOff
        expr: |-
          count without (gpu, uuid) (cudafloor_gpu_persistence_mode == 0)
          and ignoring (state) cudafloor_fabric_manager_state{state!~"not_required|unknown"} == 1
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: Persistence mode is off on an NVSwitch node.
          description: >-
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} has
            NVSwitches, and persistence mode is off on {{ $value }} of its GPUs.
            Runbook: cudafloor explain CudaPersistenceOff

      - alert: CudaBranchEndOfLife
        expr: |-
          (cudafloor_driver_branch_end_of_life_timestamp_seconds < time() + 7776000)
          * ignoring (driver_branch) group_left (driver_branch)
            count_values without () ("driver_branch", cudafloor_driver_branch)
          or ignoring (driver_branch) cudafloor_driver_branch_end_of_life_timestamp_seconds < time() + 7776000
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A driver branch is near or past its end of life.
          description: >-
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} runs
            {{ with $labels.driver_branch }}R{{ . }}{{ else }}a branch{{ end }}, which gets no security fixes after
            {{ ($value | toTime).Format "2006-01-02" }}.
            Runbook: cudafloor explain CudaBranchEndOfLife

      # One alert for all the nodes with that version. `last_over_time`, so that a reboot does not resolve it.
      - alert: CudaSecurityUpdateDue
        expr: |-
          count by (cluster, product, version) (last_over_time(cudafloor_vulnerability_score[15m]) >= 7)
          * on (cluster, product, version) group_left (fixed_in) topk by (cluster, product, version) (
            1, group by (cluster, product, version, fixed_in) (last_over_time(cudafloor_vulnerability_score[15m]) >= 7)
          )
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          fixed_in: ""
        annotations:
          summary: A driver or a Container Toolkit has a known vulnerability.
          description: >-
            NVIDIA lists {{ $labels.product }} {{ $labels.version }} as vulnerable, and it is on {{ $value }}
            node{{ if gt $value 1.0 }}s{{ end }}. {{ with $labels.fixed_in }}Upgrade to {{ . }} or newer.{{ else }}No
            release of its branch has the fix.{{ end }} `cudafloor plan --security` lists the nodes.
            Runbook: cudafloor explain CudaSecurityUpdateDue

      # `last_over_time`, so that the reboot of a branch's only node does not start the wait again.
      # A node on the last branch for its GPUs is left out, if the fleet has a newer branch.
      - alert: CudaFleetOnSeveralBranches
        expr: |-
          count by (cluster) (
            count_values by (cluster) (
              "driver_branch",
              last_over_time(cudafloor_driver_branch[1h])
              unless (
                last_over_time(cudafloor_driver_branch[1h]) >= last_over_time(cudafloor_gpus_last_branch[1h])
                and last_over_time(cudafloor_driver_branch[1h])
                  < on (cluster) group_left () max by (cluster) (last_over_time(cudafloor_driver_branch[1h]))
              )
            )
          ) > 1
        for: 3d  # mixed_branches_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A fleet has stayed on several driver branches.
          description: >-
            The fleet has stayed on several driver branches, now {{ $value }}. A workload that works on one node may
            fail on another.
            Runbook: cudafloor explain CudaFleetOnSeveralBranches
# cudafloor replaces this file only if it is unedited. Checksum: 335a200eaca8d396

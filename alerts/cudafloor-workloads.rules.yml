# Written by `cudafloor generate rules`, or by `make alerts`. Change the settings, not this file.
groups:
  - name: cudafloor-workloads
    rules:
      # For each workload that was given a GPU: one fatal reason, the floor before any other; and the two
      # reasons that only ever warn. Nothing on a node that is still waiting for its driver.
      - record: workload:cudafloor_problem:found
        expr: |-
          group without (impact) (
            (
                label_replace(cudafloor_workload_floor_satisfied == 0, "reason", "driver_below_floor", "", "")
              or ignoring (reason, impact)
                topk without (reason) (1, cudafloor_workload_finding{impact="fatal", reason!="cpu_only_build"} == 1)
              or
                cudafloor_workload_finding{reason="cpu_only_build", impact="fatal"} == 1
              or
                cudafloor_workload_finding{reason="compat_in_use"} == 1
            )
            and ignoring (reason, impact) cudafloor_workload_gpu_access == 1
          )
          unless ignoring (reason, runtime, workload, container, namespace, pod, hpc_job, exported_container, exported_namespace, exported_pod) instance:cudafloor_driver:awaited

      # The same, with the image, the software and both branches where they are known.
      # Of two info series the newer counts.
      - record: workload:cudafloor_problem:described
        expr: |-
          group without () (
            workload:cudafloor_problem:found
            * ignoring (reason, image, cuda, framework, framework_version, cudnn, nccl)
              group_left (image, cuda, framework, framework_version) topk without (reason, image, cuda, framework, framework_version, cudnn, nccl) (
                1,
                timestamp(cudafloor_workload_info)
                or -workload:cudafloor_problem:found
              )
            * ignoring (image, cuda, framework, framework_version, package_name, package_version, package_cuda)
              group_left (package_name, package_version, package_cuda) topk without (image, cuda, framework, framework_version, package_name, package_version, package_cuda) (
                1,
                timestamp(cudafloor_workload_package_at_fault_info)
                or -workload:cudafloor_problem:found
              )
            * ignoring (reason, image, branch_needed, cuda, framework, framework_version, package_name, package_version, package_cuda)
              group_left (branch_needed) topk without (reason, image, branch_needed, cuda, framework, framework_version, package_name, package_version, package_cuda) (
                1,
                count_values without () ("branch_needed", cudafloor_workload_required_branch)
                or -workload:cudafloor_problem:found
              )
            * ignoring (reason, image, branch_needed, branch_present, cuda, framework, framework_version, package_name, package_version, package_cuda, runtime, workload, container, namespace, pod, hpc_job, exported_container, exported_namespace, exported_pod)
              group_left (branch_present) topk without (reason, image, branch_needed, branch_present, cuda, framework, framework_version, package_name, package_version, package_cuda, runtime, workload, container, namespace, pod, hpc_job, exported_container, exported_namespace, exported_pod) (
                1,
                count_values without () ("branch_present", cudafloor_driver_branch)
                or -workload:cudafloor_problem:found
              )
          )

      # The same, but `image` stays the one that the problem began in. Alertmanager groups replicas by it, and a
      # change to another bad image must not resolve the alert.
      - record: workload:cudafloor_problem:tracked
        expr: |-
          group without () (
            label_replace(workload:cudafloor_problem:described, "image_now", "$1", "image", "(.*)")
            * ignoring (image, image_now, branch_needed, branch_present, cuda, framework, framework_version, package_name, package_version, package_cuda)
              group_left (image) topk without (image, image_now, branch_needed, branch_present, cuda, framework, framework_version, package_name, package_version, package_cuda) (
                1,
                last_over_time(workload:cudafloor_problem:tracked[150s])
                or -workload:cudafloor_problem:described
              )
          )

      # Fatal problems of workloads that run or keep failing. `max_over_time` carries a slow loop past the moment
      # at which the exporter forgets an old failure. `min_over_time` sees a new failure on a node whose clock is
      # behind, and not a date that moved back with the clock.
      - record: workload:cudafloor_problem:paging
        expr: |-
          workload:cudafloor_problem:tracked{reason!~"cpu_only_build|compat_in_use"}
          and ignoring (reason, image, image_now, branch_needed, branch_present, cuda, framework, framework_version, package_name, package_version, package_cuda) (
              cudafloor_workload_running == 1
            or
              max_over_time(cudafloor_workload_recent_failures[7m]) >= 2
              unless (
                time() - cudafloor_workload_last_failure_timestamp_seconds > 420
                unless cudafloor_workload_last_failure_timestamp_seconds
                  > min_over_time(cudafloor_workload_last_failure_timestamp_seconds[7m])
              )
          )
          unless ignoring (image, image_now) workload:cudafloor_problem:described{runtime="slurm"}
          unless ignoring (image, image_now) workload:cudafloor_problem:described{runtime="host", workload!~".+[.]service"}
          unless ignoring (image, image_now) workload:cudafloor_problem:described{runtime="host", workload=~"user@.*|.+/.+"}
          unless ignoring (image, image_now) workload:cudafloor_problem:described{workload=~"(.*/)?(jupyter|notebook).*"}
          unless ignoring (image, image_now) workload:cudafloor_problem:described{image=~".*(jupyter|notebook).*"}
          unless ignoring (image, image_now) workload:cudafloor_problem:described{image=~"(.*/)?(dcgm|dcgm-exporter|k8s-device-plugin|gpu-feature-discovery|k8s-mig-manager)([:@].*)?"}

      - alert: CudaFloorViolated
        expr: |-
          workload:cudafloor_problem:paging{reason="driver_below_floor"}
        for: 2m  # workload_for
        keep_firing_for: 1m
        labels:
          severity: critical
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          reason: ""
          image_now: ""
          branch_needed: ""
          branch_present: ""
          cuda: ""
          framework: ""
          framework_version: ""
          package_name: ""
          package_version: ""
          package_cuda: ""
        annotations:
          summary: A GPU workload needs a newer driver than its node runs.
          description: >-
            {{ $labels.workload }}{{ with $labels.image_now }} (image {{ . }}){{ end }} on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }}
            cannot use its GPU, because the driver is too old.{{ if $labels.package_name }} The package at fault is
            {{ $labels.package_name }} {{- with $labels.package_version }} {{ . }}{{ end }}
            {{- with $labels.package_cuda }}, built for CUDA {{ . }}{{ end }}. {{- else if $labels.framework }} It has
            {{ $labels.framework }} {{- with $labels.framework_version }} {{ . }}{{ end }} {{- with $labels.cuda }} with
            CUDA {{ . }}{{ end }}. {{- else if $labels.cuda }} It has CUDA
            {{ $labels.cuda }}.{{ end }}{{ with $labels.branch_needed }} Its CUDA needs driver branch R{{ . }} or
            newer.{{ end }} {{- with $labels.branch_present }} The node runs R{{ . }}.{{ end }}
            Runbook: cudafloor explain CudaFloorViolated

      - alert: CudaWorkloadCannotUseGpu
        expr: |-
          workload:cudafloor_problem:paging{reason!="driver_below_floor"}
        for: 2m  # workload_for
        keep_firing_for: 1m
        labels:
          severity: critical
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          reason: ""
          image_now: ""
          branch_needed: ""
          branch_present: ""
          cuda: ""
          framework: ""
          framework_version: ""
          package_name: ""
          package_version: ""
          package_cuda: ""
        annotations:
          summary: A GPU workload cannot use its GPU.
          description: >-
            {{ $labels.workload }}{{ with $labels.image_now }} (image {{ . }}){{ end }} on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }}
            cannot use its GPU: {{ $labels.reason }}.{{ if $labels.package_name }} The package at fault is
            {{ $labels.package_name }} {{- with $labels.package_version }} {{ . }}{{ end }}
            {{- with $labels.package_cuda }}, built for CUDA {{ . }}{{ end }}. {{- else if $labels.framework }} It has
            {{ $labels.framework }} {{- with $labels.framework_version }} {{ . }}{{ end }} {{- with $labels.cuda }} with
            CUDA {{ . }}{{ end }}. {{- else if $labels.cuda }} It has CUDA
            {{ $labels.cuda }}.{{ end }}{{ with $labels.branch_needed }} Its CUDA needs driver branch R{{ . }} or
            newer.{{ end }} {{- with $labels.branch_present }} The node runs R{{ . }}.{{ end }}
            Runbook: cudafloor explain CudaWorkloadCannotUseGpu

      - alert: CudaWorkloadFailed
        expr: |-
          workload:cudafloor_problem:tracked{reason!~"cpu_only_build|compat_in_use"} unless workload:cudafloor_problem:paging
        for: 2m  # workload_for
        keep_firing_for: 1m
        labels:
          severity: warning
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          reason: ""
          image_now: ""
          branch_needed: ""
          branch_present: ""
          cuda: ""
          framework: ""
          framework_version: ""
          package_name: ""
          package_version: ""
          package_cuda: ""
        annotations:
          summary: A single run, a job or a notebook could not use its GPU.
          description: >-
            {{ $labels.workload }}{{ with $labels.image_now }} (image {{ . }}){{ end }} on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }}
            could not use its GPU: {{ $labels.reason }}.{{ if $labels.package_name }} The package at fault is
            {{ $labels.package_name }} {{- with $labels.package_version }} {{ . }}{{ end }}
            {{- with $labels.package_cuda }}, built for CUDA {{ . }}{{ end }}. {{- else if $labels.framework }} It has
            {{ $labels.framework }} {{- with $labels.framework_version }} {{ . }}{{ end }} {{- with $labels.cuda }} with
            CUDA {{ . }}{{ end }}. {{- else if $labels.cuda }} It has CUDA
            {{ $labels.cuda }}.{{ end }}{{ with $labels.branch_needed }} Its CUDA needs driver branch R{{ . }} or
            newer.{{ end }} {{- with $labels.branch_present }} The node runs R{{ . }}.{{ end }}
            Runbook: cudafloor explain CudaWorkloadFailed

      - alert: CudaWorkloadAtRisk
        expr: |-
          (
            group without (impact) (cudafloor_workload_finding{impact="risk", reason=~"libcuda_not_found|libcuda_wrong|device_unusable|gpus_hidden|cudnn_mixed"} == 1)
            and ignoring (reason) cudafloor_workload_running == 1
          )
          * ignoring (reason, image, cuda, framework, framework_version, cudnn, nccl)
            group_left (image) topk without (reason, image, cuda, framework, framework_version, cudnn, nccl) (
              1,
              timestamp(cudafloor_workload_info)
              or -cudafloor_workload_running
            )
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A workload's path to its GPU looks broken.
          description: >-
            {{ $labels.workload }}{{ with $labels.image }} (image {{ . }}){{ end }} on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} may
            be unable to use its GPU: {{ $labels.reason }}.
            Runbook: cudafloor explain CudaWorkloadAtRisk

      - alert: CudaCpuOnlyBuild
        expr: |-
          workload:cudafloor_problem:tracked{reason="cpu_only_build"}
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          reason: ""
          image_now: ""
          branch_needed: ""
          branch_present: ""
          cuda: ""
          framework: ""
          framework_version: ""
          package_name: ""
          package_version: ""
          package_cuda: ""
        annotations:
          summary: A build without CUDA holds a GPU.
          description: >-
            {{ $labels.workload }}{{ with $labels.image_now }} (image {{ . }}){{ end }} on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} was
            given a GPU, but its framework is built without CUDA.{{ if $labels.package_name }} The package at fault is
            {{ $labels.package_name }} {{- with $labels.package_version }} {{ . }}{{ end }}
            {{- with $labels.package_cuda }}, built for CUDA {{ . }}{{ end }}. {{- else if $labels.framework }} It has
            {{ $labels.framework }} {{- with $labels.framework_version }} {{ . }}{{ end }} {{- with $labels.cuda }} with
            CUDA {{ . }}{{ end }}. {{- else if $labels.cuda }} It has CUDA
            {{ $labels.cuda }}.{{ end }}{{ with $labels.branch_needed }} Its CUDA needs driver branch R{{ . }} or
            newer.{{ end }} {{- with $labels.branch_present }} The node runs R{{ . }}.{{ end }}
            Runbook: cudafloor explain CudaCpuOnlyBuild

      - alert: CudaForwardCompatInUse
        expr: |-
          workload:cudafloor_problem:tracked{reason="compat_in_use"}
        for: 10m  # warning_for
        keep_firing_for: 1m
        labels:
          severity: warning
          # Only for the text. An empty value removes a label, so that a change in it makes no new alert.
          reason: ""
          image_now: ""
          branch_needed: ""
          branch_present: ""
          cuda: ""
          framework: ""
          framework_version: ""
          package_name: ""
          package_version: ""
          package_cuda: ""
        annotations:
          summary: A workload runs on a forward-compatibility library.
          description: >-
            {{ $labels.workload }}{{ with $labels.image_now }} (image {{ . }}){{ end }} on
            {{ $labels.instance }}{{ with $labels.node }}{{ if ne . $labels.instance }} ({{ . }}){{ end }}{{ end }} runs
            on its own libcuda in place of the node's.{{ if $labels.package_name }} The package at fault is
            {{ $labels.package_name }} {{- with $labels.package_version }} {{ . }}{{ end }}
            {{- with $labels.package_cuda }}, built for CUDA {{ . }}{{ end }}. {{- else if $labels.framework }} It has
            {{ $labels.framework }} {{- with $labels.framework_version }} {{ . }}{{ end }} {{- with $labels.cuda }} with
            CUDA {{ . }}{{ end }}. {{- else if $labels.cuda }} It has CUDA
            {{ $labels.cuda }}.{{ end }}{{ with $labels.branch_needed }} Its CUDA needs driver branch R{{ . }} or
            newer.{{ end }} {{- with $labels.branch_present }} The node runs R{{ . }}.{{ end }}
            Runbook: cudafloor explain CudaForwardCompatInUse
# cudafloor replaces this file only if it is unedited. Checksum: fb7b89acbc6cbb7d

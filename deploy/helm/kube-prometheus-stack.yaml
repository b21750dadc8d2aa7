# For a kube-prometheus-stack with its default selectors. `release` is the name of that Helm release.
podMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}
prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}
dashboards:
  enabled: true

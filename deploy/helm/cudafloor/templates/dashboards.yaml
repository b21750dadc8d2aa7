{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cudafloor.name" $ }}-{{ base $path | trimPrefix "cudafloor-" | trimSuffix ".json" }}-dashboard
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace }}
  labels: {{- merge (include "cudafloor.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
  annotations: {{- toYaml $.Values.dashboards.annotations | nindent 4 }}
data:
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}

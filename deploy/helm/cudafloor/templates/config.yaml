{{- $config := deepCopy (.Values.config | default dict) }}
{{- if not .Values.webConfigSecret }}
{{- /* So that a command in the pod also uses what the exporter remembers. */}}
{{- $config = merge $config (dict "exporter" (dict "url" (printf "http://127.0.0.1:%v" .Values.port))) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cudafloor.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cudafloor.labels" . | nindent 4 }}
data:
  config.yml: | {{- toYaml $config | nindent 4 }}

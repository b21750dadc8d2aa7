{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cudafloor.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cudafloor.labels" . | nindent 4 }}
data:
  config.yml: | {{- toYaml .Values.config | nindent 4 }}
{{- end }}

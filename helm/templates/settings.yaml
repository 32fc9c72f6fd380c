apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  fleet.yaml: {{ include "venire.fleet" . | quote }}
  ray_bootstrap_config.yaml: "{}"
{{- if .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  labels: {grafana_dashboard: "1"}
data:
  venire.json: {{ .Files.Get "dashboards/venire.json" | quote }}
{{- end }}

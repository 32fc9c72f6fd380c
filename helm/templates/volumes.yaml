{{- range $name, $mode := dict "models" "ReadWriteMany" "state" "ReadWriteOnce" }}
{{- $volume := index $.Values $name }}
{{- if not $volume.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $mode }}]
  resources: {requests: {storage: {{ $volume.size }}}}
  {{- with $volume.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
{{- end }}
{{- end }}

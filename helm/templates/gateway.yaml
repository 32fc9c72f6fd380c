apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-gateway
spec:
  selector: {{- include "venire.labels" (dict "root" . "role" "gateway") | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: api}]
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $.Release.Name }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ .tlsSecret }}}]
  rules:
    - host: {{ quote .host }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $.Release.Name }}-gateway, port: {name: http}}}}]
{{- end }}
{{- end }}

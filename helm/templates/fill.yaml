{{- if ne .Values.models.fill "none" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-{{ .Values.models.fill }}-{{ .Release.Revision }}  # a job cannot be changed
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "venire.labels" (dict "root" . "role" .Values.models.fill) | nindent 8 }}
    spec:
      {{- include "venire.pod" . | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - name: fill
          {{- include "venire.image" . | nindent 10 }}
          {{- if eq .Values.models.fill "download" }}
          command: [venire, pull, --fleet, /etc/venire/fleet.yaml]
          {{- else }}
          command: [sleep, "86400"]
          {{- end }}
          env:
            - {name: HF_HOME, value: /models}
            - {name: HF_HUB_OFFLINE, value: "0"}
            {{- with .Values.models.hubTokenSecret }}
            - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: {{ . }}, key: token}}}
            {{- end }}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: settings, mountPath: /etc/venire}
      volumes: {{- include "venire.volumes" . | nindent 8 }}
{{- end }}

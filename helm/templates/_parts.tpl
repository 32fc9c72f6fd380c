{{/* The profile, with the operator's keys over it and the names by which the gateway is reached. */}}
{{- define "venire.fleet" -}}
{{- $text := .Files.Get (printf "profiles/%s.yaml" .Values.profile) | required (printf "there is no profile %q" .Values.profile) -}}
{{- $fleet := mergeOverwrite (fromYaml $text) (deepCopy .Values.fleet) -}}
{{- $service := printf "%s-gateway" .Release.Name -}}
{{- $inside := printf "%s.%s" $service .Release.Namespace -}}
{{- $hosts := list $service $inside (printf "%s.svc" $inside) (printf "%s.svc.cluster.local" $inside) .Values.ingress.host -}}
{{- $hosts = concat (dig "gateway" "hosts" list $fleet) (compact $hosts) -}}
{{- mergeOverwrite $fleet (dict "gateway" (dict "hosts" $hosts)) | toJson -}}
{{- end -}}

{{- define "venire.labels" -}}
app.kubernetes.io/instance: {{ .root.Release.Name }}
venire/role: {{ .role }}
{{- end -}}

{{- define "venire.pod" -}}
automountServiceAccountToken: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
terminationGracePeriodSeconds: 150
{{- end -}}

{{- define "venire.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end -}}

{{- define "venire.env" -}}
{{- range $name, $value := fromYaml (.Files.Get "quiet.env.yml") }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
- {name: HOME, value: /home/venire}
- {name: HF_HOME, value: /models}
- {name: XDG_CACHE_HOME, value: /tmp/cache}
{{- end -}}

{{- define "venire.mounts" -}}
- {name: models, mountPath: /models, readOnly: true}
- {name: scratch, mountPath: /tmp}
- {name: shared-memory, mountPath: /dev/shm}
- {name: settings, mountPath: /etc/venire/fleet.yaml, subPath: fleet.yaml}
# Without this file, Ray asks the cloud's metadata service what it runs on.
- {name: settings, mountPath: /home/venire/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
{{- end -}}

{{- define "venire.volumes" -}}
- {name: models, persistentVolumeClaim: {claimName: {{ .Values.models.existingClaim | default (printf "%s-models" .Release.Name) }}}}
- {name: scratch, emptyDir: {}}
- {name: shared-memory, emptyDir: {medium: Memory}}
- {name: settings, configMap: {name: {{ .Release.Name }}-settings}}
{{- end -}}

{{/* A Ray container. Takes the root, its resources, and the port that shows it to be up. */}}
{{- define "venire.ray" -}}
- name: ray
  {{- include "venire.image" .root | nindent 2 }}
  resources: {limits: {{ toJson .resources }}, requests: {{ toJson .resources }}}
  env:
    {{- include "venire.env" .root | indent 4 }}
    - {name: VENIRE_HOME, value: /tmp/venire}
  volumeMounts:
    {{- include "venire.mounts" .root | nindent 4 }}
  readinessProbe: {tcpSocket: {port: {{ .port }}}, periodSeconds: 5}
  livenessProbe: {tcpSocket: {port: {{ .port }}}, initialDelaySeconds: 60, failureThreshold: 12}
{{- end -}}

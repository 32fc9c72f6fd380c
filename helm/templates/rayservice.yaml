{{- $fleet := fromJson (include "venire.fleet" .) }}
{{- $gpus := int (dig "hardware" "gpus" 0 $fleet) }}
{{- $nodes := int (dig "hardware" "nodes" 1 $fleet) }}
{{- $token := .Values.secrets.rayToken | default (printf "%s-ray" .Release.Name) }}
{{- $small := dict "cpu" "2" "memory" "8Gi" }}
{{- $large := dict "cpu" (toString .Values.workers.cpu) "memory" .Values.workers.memory }}
{{- if $gpus }}{{ $_ := set $large "nvidia.com/gpu" $gpus }}{{ end }}
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: {{ .Release.Name }}
spec:
  # A second cluster would need the GPUs twice over, and would be a second writer of the state.
  upgradeStrategy: {type: None}
  serveConfigV2: |
    proxy_location: HeadOnly
    applications:
      - name: venire
        import_path: venire_clusters.deployments:build
        route_prefix: null
        args:
          fleet: {{ toJson $fleet }}
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token, secretName: {{ $token }}}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", num-gpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {{- include "venire.labels" (dict "root" . "role" "head") | nindent 12 }}
        spec:
          {{- include "venire.pod" . | nindent 10 }}
          containers: {{- include "venire.ray" (dict "root" . "resources" $small "port" 6379) | nindent 12 }}
          volumes: {{- include "venire.volumes" . | nindent 12 }}
    workerGroupSpecs:
      - groupName: models
        replicas: {{ $nodes }}
        minReplicas: {{ $nodes }}
        maxReplicas: {{ $nodes }}
        rayStartParams: {}
        template:
          metadata:
            labels: {{- include "venire.labels" (dict "root" . "role" "models") | nindent 14 }}
          spec:
            {{- include "venire.pod" . | nindent 12 }}
            nodeSelector: {{ toJson .Values.workers.nodeSelector }}
            tolerations: {{ toJson .Values.workers.tolerations }}
            containers: {{- include "venire.ray" (dict "root" . "resources" $large "port" 52365) | nindent 14 }}
            volumes: {{- include "venire.volumes" . | nindent 14 }}
      # The gateway needs a Ray node beside it. On the head, its probes would keep KubeRay from deploying the models.
      - groupName: gateway
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {num-cpus: "0", num-gpus: "0"}
        template:
          metadata:
            labels: {{- include "venire.labels" (dict "root" . "role" "gateway") | nindent 14 }}
          spec:
            {{- include "venire.pod" . | nindent 12 }}
            containers:
              {{- include "venire.ray" (dict "root" . "resources" $small "port" 52365) | nindent 14 }}
              - name: gateway
                {{- include "venire.image" . | nindent 16 }}
                command: [venire, serve, --fleet, /etc/venire/fleet.yaml, --keys, /etc/venire-keys/keys.yaml,
                          --host, 0.0.0.0, --port, "8100", --address, auto, --attach]
                ports: [{name: api, containerPort: 8100}]
                resources: {limits: {{ toJson $small }}}
                env:
                  {{- include "venire.env" . | indent 18 }}
                  - {name: VENIRE_HOME, value: /state/venire}
                  - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: {{ $token }}, key: auth_token}}}
                volumeMounts:
                  {{- include "venire.mounts" . | nindent 18 }}
                  - {name: state, mountPath: /state}
                  - {name: keys, mountPath: /etc/venire-keys, readOnly: true}
                startupProbe: {httpGet: {path: /healthz, port: api}, periodSeconds: 10, failureThreshold: 360}
                livenessProbe: {httpGet: {path: /healthz, port: api}, timeoutSeconds: 10, failureThreshold: 6}
                readinessProbe: {httpGet: {path: /readyz, port: api}, timeoutSeconds: 10}
            volumes:
              {{- include "venire.volumes" . | nindent 14 }}
              - {name: state, persistentVolumeClaim: {claimName: {{ .Values.state.existingClaim | default (printf "%s-state" .Release.Name) }}}}
              - {name: keys, secret: {secretName: {{ .Values.secrets.apiKeys | default (printf "%s-keys" .Release.Name) }}}}

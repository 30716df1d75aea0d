{{- $mounts := dict "settings" (dict "configMap" (dict "name" "driftstamp")) }}
{{- if ne .Values.tls.source "selfMade" }}
{{- $secret := eq .Values.tls.source "secret" | ternary .Values.tls.secretName "driftstamp-issued-tls" }}
{{- $_ := set $mounts "tls" (dict "secret" (dict "secretName" (required "tls.secretName is needed with tls.source=secret" $secret))) }}
{{- end }}
{{- with .Values.tls.clientCaConfigMap }}{{ $_ := set $mounts "client-ca" (dict "configMap" (dict "name" .)) }}{{ end }}
{{- with .Values.hubKubeconfigSecret }}{{ $_ := set $mounts "hub" (dict "secret" (dict "secretName" .)) }}{{ end }}
{{- with .Values.archiveUrlSecret }}{{ $_ := set $mounts "archive" (dict "secret" (dict "secretName" .)) }}{{ end }}
{{- with .Values.notifyUrlSecret }}{{ $_ := set $mounts "notify" (dict "secret" (dict "secretName" .)) }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
data:
  settings.yaml: |
    {{- include "driftstamp.settings" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  selector:
    {{- include "driftstamp.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: https, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "driftstamp.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "driftstamp.selector" . | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/settings" (include "driftstamp.settings" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: driftstamp
      terminationGracePeriodSeconds: 40
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" | merge (dict "imagePullSecrets" .Values.image.pullSecrets) }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "driftstamp.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: driftstamp
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config=/etc/driftstamp/settings/settings.yaml, --port={{ .Values.port }}]
          ports:
            - {name: https, containerPort: {{ .Values.port }}, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $name, $_ := $mounts }}
            - {name: {{ $name }}, mountPath: /etc/driftstamp/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        # Keys pass through here on their way into OpenSSL.
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
        {{- range $name, $source := $mounts }}
        - {{ merge (dict "name" $name) $source | toJson }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "driftstamp.selector" . | nindent 6 }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: driftstamp}
  minReplicas: {{ .Values.replicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuUtilization }}}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- if not .Values.networkPolicy.from }}{{ fail "networkPolicy.from must name the control plane's addresses" }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "driftstamp.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.from }}
      ports:
        - {port: https, protocol: TCP}
{{- end }}

{{- define "driftstamp.monitoringMetadata" -}}
{{ include "driftstamp.metadata" . }}
  {{- with (first .).Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "driftstamp.monitoringMetadata" (list . "driftstamp") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "driftstamp.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # The gauges of drift have a `namespace` of their own.
      honorLabels: true
      tlsConfig:
        serverName: driftstamp.{{ .Values.settings.namespace }}.svc
        ca:
          secret:
            name: {{ get (dict "selfMade" "driftstamp-tls" "certManager" "driftstamp-issued-tls" "secret" .Values.tls.secretName) .Values.tls.source }}
            key: ca.crt
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "driftstamp.monitoringMetadata" (list . "driftstamp") | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftstamp.monitoringMetadata" (list . "driftstamp-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  driftstamp.json: {{ .Files.Get "files/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}

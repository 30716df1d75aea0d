{{- if .Values.createNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  {{- include "driftstamp.keptMetadata" .Values.settings.namespace | nindent 2 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}

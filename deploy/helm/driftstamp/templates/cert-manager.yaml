{{- if eq .Values.tls.source "certManager" }}
{{- if not .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp-root") | nindent 2 }}
spec:
  selfSigned: {}
---
# A long-lived CA, so that renewing the serving certificate doesn't change the bundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: driftstamp CA
  duration: 87600h0m0s
  secretName: driftstamp-ca
  issuerRef: {name: driftstamp-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  ca: {secretName: driftstamp-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
spec:
  secretName: driftstamp-issued-tls
  dnsNames: [driftstamp.{{ .Values.settings.namespace }}.svc]
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" "driftstamp") | toJson }}
{{- end }}

{{- define "driftstamp.selector" -}}
app.kubernetes.io/name: driftstamp
{{- end }}

{{/* Takes (list root name). */}}
{{- define "driftstamp.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Values.settings.namespace }}
labels:
  {{- include "driftstamp.selector" . | nindent 2 }}
{{- end }}

{{/* Takes the name. */}}
{{- define "driftstamp.clusterMetadata" -}}
name: {{ . }}
labels:
  {{- include "driftstamp.selector" . | nindent 2 }}
{{- end }}

{{/* For what holds the history, which an uninstall must leave. Takes the name. */}}
{{- define "driftstamp.keptMetadata" -}}
name: {{ . }}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Delete=false,Prune=false
labels:
  driftstamp.dev/keep: "true"
{{- end }}

{{/* YAML reads a bare off as false. */}}
{{- define "driftstamp.defaultMode" -}}
{{ .Values.settings.defaultMode | default "off" }}
{{- end }}

{{- define "driftstamp.settings" -}}
{{- $settings := deepCopy .Values.settings }}
{{- $_ := set $settings "defaultMode" (include "driftstamp.defaultMode" .) }}
{{- $tls := dict }}
{{- if ne .Values.tls.source "selfMade" }}
{{- $_ := set $tls "directory" "/etc/driftstamp/tls" }}
{{- $_ := set $tls "injectCaBundle" (eq .Values.tls.source "secret") }}
{{- end }}
{{- if .Values.tls.clientCaConfigMap }}
{{- $_ := set $tls "clientCaFile" "/etc/driftstamp/client-ca/ca.crt" }}
{{- end }}
{{- if $tls }}
{{- $settings = mergeOverwrite $settings (dict "tls" $tls) }}
{{- end }}
{{- if .Values.hubKubeconfigSecret }}
{{- $settings = mergeOverwrite $settings (dict "argocd" (dict "hubKubeconfig" "/etc/driftstamp/hub/kubeconfig")) }}
{{- end }}
{{- if .Values.notifyUrlSecret }}
{{- $settings = mergeOverwrite $settings (dict "notify" (dict "urlFile" "/etc/driftstamp/notify/url")) }}
{{- end }}
{{- if .Values.archiveUrlSecret }}
{{- $_ := required "archiveUrlSecret needs settings.clusterName" $settings.clusterName }}
{{- $settings = mergeOverwrite $settings (dict "archive" (dict "urlFile" "/etc/driftstamp/archive/url")) }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

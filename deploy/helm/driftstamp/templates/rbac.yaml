{{- /* docs/security.md gives the reason for each right. */ -}}
{{- $namespace := .Values.settings.namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp" | nindent 2 }}
rules:
  # The caches.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm, argocd-cmd-params-cm], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [applications, appprojects], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [list, watch]}
  - {apiGroups: [driftstamp.dev], resources: [unlocks], verbs: [list, watch, delete]}
  # The teams' copies of the history, and what those may hold.
  - {apiGroups: [driftstamp.dev], resources: [recentedits, historygaps], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [view], verbs: [list, watch]}
  # The index of live drift.
  - {apiGroups: [driftstamp.dev], resources: [driftedobjects], verbs: [create, get, list, watch, update, delete]}
  # Whether a user has the unlock role.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
  {{- if ne .Values.tls.source "certManager" }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [driftstamp]
    verbs: [get, list, watch, patch]
  {{- end }}
  # Confirming that a write committed, for the kinds that `view` leaves out.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
  - apiGroups: [rbac.authorization.k8s.io, storage.k8s.io, scheduling.k8s.io, networking.k8s.io, node.k8s.io, argoproj.io]
    resources: ["*"]
    verbs: [list]
  {{- range .Values.rbac.confirm }}
  - {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [get, list]}
  {{- end }}
  # Recording a scale on its parent.
  {{- range .Values.rbac.scale }}
  - {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [get, list, patch]}
  {{- end }}
{{- range $binding, $role := dict "driftstamp" "driftstamp" "driftstamp-view" "view" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "driftstamp.clusterMetadata" $binding | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: driftstamp, namespace: {{ $namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
rules:
  - {apiGroups: [driftstamp.dev], resources: [manualedits], verbs: [create, get, list, watch, patch, delete]}
  {{- if or .Values.archiveUrlSecret (.Values.settings.archive | default dict).urlFile }}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [driftstamp-archive], verbs: [list, watch, patch]}
  {{- end }}
  {{- if eq .Values.tls.source "selfMade" }}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [driftstamp-tls], verbs: [get, list, watch, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "driftstamp.metadata" (list . "driftstamp") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: driftstamp}
subjects:
  - {kind: ServiceAccount, name: driftstamp, namespace: {{ $namespace }}}
---
# Bind this to those who may break the glass.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp-unlock" | nindent 2 }}
rules:
  - {apiGroups: [driftstamp.dev], resources: [unlocks], verbs: [create, get, list, delete]}
---
# Bind this, in driftstamp's namespace, to those who may read the history.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp-history" | nindent 2 }}
rules:
  - {apiGroups: [driftstamp.dev], resources: [manualedits, historygaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [driftstamp], verbs: [get]}
---
# Joins `view`, and through it `edit` and `admin`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp-team" | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [driftstamp.dev], resources: [recentedits, historygaps, driftedobjects], verbs: [get, list, watch]}

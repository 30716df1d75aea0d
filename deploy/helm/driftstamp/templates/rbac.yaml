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
  - {apiGroups: [driftstamp.dev], resources: [manualedits], verbs: [create, list, delete]}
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
  - {apiGroups: [driftstamp.dev], resources: [manualedits], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [driftstamp], verbs: [get]}
{{- if .Values.rbac.scale }}
---
# RBAC can't limit a patch to annotations, and a patch to a workload could mount any Secret.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp-stamps-only" | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      {{- range .Values.rbac.scale }}
      - {apiGroups: {{ toJson .apiGroups }}, apiVersions: ["*"], resources: {{ toJson .resources }}, operations: [UPDATE], scope: "*"}
      {{- end }}
  matchConditions:
    - name: driftstamp
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:driftstamp'
  validations:
    - expression: >-
        dyn(object).spec == dyn(oldObject).spec
        && dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences
        && dyn(object).metadata.?finalizers == dyn(oldObject).metadata.?finalizers
      message: driftstamp may change only labels and annotations
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp-stamps-only" | nindent 2 }}
spec:
  policyName: driftstamp-stamps-only
  validationActions: [Deny]
{{- end }}

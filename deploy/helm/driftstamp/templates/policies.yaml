{{- $namespace := .Values.settings.namespace -}}
{{- define "driftstamp.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "driftstamp.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "driftstamp.clusterMetadata" "driftstamp-history" | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [driftstamp.dev]
        apiVersions: ["*"]
        resources: [manualedits, recentedits, historygaps]
        operations: [UPDATE]
        scope: "*"
  validations:
    - expression: |-
        request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:driftstamp'
        ? request.kind.kind == 'HistoryGap' || dyn(object).spec == dyn(oldObject).spec
        : ['spec', 'status'].all(part, dyn(object)[?part] == dyn(oldObject)[?part])
          && ['labels', 'annotations', 'ownerReferences'].all(part,
            dyn(object).metadata[?part] == dyn(oldObject).metadata[?part])
          && dyn(object).metadata.?finalizers.orValue([]).all(name,
            name in dyn(oldObject).metadata.?finalizers.orValue([]))
      message: driftstamp's history can't be changed
      reason: Forbidden
---
{{ include "driftstamp.binding" "driftstamp-history" }}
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
{{ include "driftstamp.binding" "driftstamp-stamps-only" }}
{{- end }}

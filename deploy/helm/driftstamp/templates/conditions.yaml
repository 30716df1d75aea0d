{{- /*
The right to put the ManualEditWarning condition on Applications. They have no status subresource, so RBAC can only grant
all of `patch`, and admission narrows it. The binding must never exist without that, so it comes last in a List, which
Helm and kubectl apply in order. The role stands apart, so that it is the first to be removed.
*/ -}}
{{- $namespace := .Values.settings.namespace }}
{{- $name := printf "%s-conditions" $namespace }}
{{- define "driftstamp.onlyCondition" -}}
[dyn(object), dyn(oldObject)].all(one, one.all(key,
    key in ['metadata', 'status'] || dyn(object)[?key] == dyn(oldObject)[?key])
  && one.metadata.all(key, key in ['managedFields', 'generation']
    || dyn(object).metadata[?key] == dyn(oldObject).metadata[?key])
  && one.metadata.?managedFields.orValue([]).all(m, 'f:status' in m.fieldsV1
    || m in dyn(object).metadata.?managedFields.orValue([]) && m in dyn(oldObject).metadata.?managedFields.orValue([]))
  && one.?status.orValue({}).all(key, key == 'conditions' || dyn(object).?status[?key] == dyn(oldObject).?status[?key]))
&& dyn(object).?status.?conditions.orValue([]).filter(c, c.type != 'ManualEditWarning')
  == dyn(oldObject).?status.?conditions.orValue([]).filter(c, c.type != 'ManualEditWarning')
{{- end }}
{{- define "driftstamp.firstMetadata" -}}
{{ include "driftstamp.clusterMetadata" . }}
annotations:
  argocd.argoproj.io/sync-wave: "-1"
{{- end }}
{{- if .Values.rbac.conditions }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driftstamp.clusterMetadata" $name | nindent 2 }}
rules:
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [patch]}
---
{{- end }}
apiVersion: v1
kind: List
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      {{- include "driftstamp.firstMetadata" $name | nindent 6 }}
    spec:
      failurePolicy: Fail
      matchConstraints:
        matchPolicy: Equivalent
        namespaceSelector: {}
        objectSelector: {}
        resourceRules:
          - {apiGroups: [argoproj.io], apiVersions: ["*"], resources: [applications], operations: [UPDATE], scope: "*"}
      matchConditions:
        - name: driftstamp
          expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:driftstamp'
      validations:
        - expression: |-
            {{- include "driftstamp.onlyCondition" . | nindent 12 }}
          message: driftstamp may change only the ManualEditWarning condition
          reason: Forbidden
  # The API server takes a second to load a policy, and a webhook at once. Nothing serves this one, so it refuses.
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      {{- include "driftstamp.firstMetadata" $name | nindent 6 }}
    webhooks:
      - name: only-the-condition.driftstamp.dev
        admissionReviewVersions: [v1]
        sideEffects: None
        failurePolicy: Fail
        timeoutSeconds: 1
        clientConfig:
          service: {namespace: {{ $namespace }}, name: driftstamp-refuses}
        rules:
          - {apiGroups: [argoproj.io], apiVersions: ["*"], resources: [applications], operations: [UPDATE], scope: "*"}
        matchConditions:
          - name: more-than-the-condition
            expression: |-
              request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:driftstamp' && !(
              {{- include "driftstamp.onlyCondition" . | nindent 16 }})
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      {{- include "driftstamp.firstMetadata" $name | nindent 6 }}
    spec:
      policyName: {{ $name }}
      validationActions: [Deny]
  {{- if .Values.rbac.conditions }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      {{- include "driftstamp.clusterMetadata" $name | nindent 6 }}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
    subjects:
      - {kind: ServiceAccount, name: driftstamp, namespace: {{ $namespace }}}
  {{- end }}

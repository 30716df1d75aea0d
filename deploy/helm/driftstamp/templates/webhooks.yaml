{{- define "driftstamp.hook" -}}
{{- $root := first . -}}
name: {{ index . 1 }}.driftstamp.dev
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
clientConfig:
  service: {namespace: {{ $root.Values.settings.namespace }}, name: driftstamp, port: 8443, path: {{ index . 2 }}}
{{- end }}

{{/* Takes (list root operations scope suffixes). */}}
{{- define "driftstamp.rules" -}}
{{- $arguments := . -}}
rules:
{{- range (first .).Values.webhooks.rules }}
  {{- $resources := list }}
  {{- range $resource := .resources }}
    {{- range index $arguments 3 }}{{ $resources = append $resources (print $resource .) }}{{ end }}
  {{- end }}
  - apiGroups: {{ toJson .apiGroups }}
    apiVersions: ["*"]
    resources: {{ toJson $resources }}
    operations: {{ toJson (index $arguments 1) }}
    scope: {{ quote (index $arguments 2) }}
{{- end }}
{{- end }}

{{/* Takes (list root "Mutating or Validating" hook expressions). It keeps what something else has added to the live
selector, as AKS does. Helm 4 applies server-side, and would otherwise stop at a conflict. */}}
{{- define "driftstamp.namespaceSelector" -}}
{{- $expressions := last . }}
{{- $live := lookup "admissionregistration.k8s.io/v1" (print (index . 1) "WebhookConfiguration") "" "driftstamp" }}
{{- $name := print (index . 2) ".driftstamp.dev" }}
{{- $selector := dict "matchExpressions" $expressions }}
{{- range $live.webhooks }}
  {{- if eq .name $name }}
    {{- $has := .namespaceSelector.matchExpressions | default list }}
    {{- $isCurrent := true }}
    {{- range $expressions }}{{ $isCurrent = and $isCurrent (has . $has) }}{{ end }}
    {{- if $isCurrent }}{{ $selector = .namespaceSelector }}{{ end }}
  {{- end }}
{{- end -}}
namespaceSelector: {{ toJson $selector }}
{{- end }}

{{- define "driftstamp.registration" -}}
{{ include "driftstamp.clusterMetadata" "driftstamp" }}
{{- if eq .Values.tls.source "certManager" }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Values.settings.namespace }}/driftstamp
{{- end }}
{{- end }}

{{- $writes := list "CREATE" "UPDATE" "DELETE" }}
{{- $blocksCreates := eq (toString (get (.Values.settings.block | default dict) "creates")) "true" }}
{{- $repairsDiff := ne (toString (get (.Values.settings.argocd | default dict) "repairDiff")) "false" }}
{{- $default := include "driftstamp.defaultMode" . }}
{{- $own := .Values.settings.namespace }}
{{- $notOwn := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list $own) }}
{{- $modeIn := dict "key" "driftstamp.dev/mode" "operator" "In" }}
{{- $modeNotIn := dict "key" "driftstamp.dev/mode" "operator" "NotIn" }}
{{- $unlabelled := merge (dict "values" (list "off" "audit" "surface" "block")) $modeNotIn }}
{{- $active := list $notOwn (merge (dict "values" (list "off")) $modeNotIn) }}
{{- if eq $default "off" }}{{ $active = list $notOwn (merge (dict "values" (list "audit" "surface" "block")) $modeIn) }}{{ end }}
{{- /* The default mode adds and removes hooks, so that no selector has to change with it. */}}
{{- $diffs := dict "diff-labelled" (list $notOwn (merge (dict "values" (list "surface" "block")) $modeIn)) }}
{{- $surfacesByDefault := has $default (list "surface" "block") }}
{{- if $surfacesByDefault }}{{ $_ := set $diffs "diff-by-default" (list $notOwn $unlabelled) }}{{ end }}
{{- $guards := dict "block" (list $notOwn (merge (dict "values" (list "block")) $modeIn)) }}
{{- if eq $default "block" }}
{{- $_ := set $guards "block-by-default" (list (merge (dict "values" (list $own "kube-system")) $notOwn) $unlabelled) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "driftstamp.registration" . | nindent 2 }}
webhooks:
  # The API server converts the object anew for each hook whose conditions it runs, so ordinary writes meet only this.
  - {{- include "driftstamp.hook" (list . "record" "/mutate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    {{- include "driftstamp.rules" (list . (list "UPDATE") "*" (list "" "/scale")) | nindent 4 }}
    {{- include "driftstamp.namespaceSelector" (list . "Mutating" "record" $active) | nindent 4 }}
    matchConditions:
      - name: manual-or-drifted
        expression: |-
          (object.metadata.?annotations[?'driftstamp.dev/request'].hasValue()
            || (oldObject.metadata.?labels[?'driftstamp.dev/drifted'].hasValue()
              || object.metadata.?labels[?'driftstamp.dev/drifted'].hasValue())
            && ({{ include "driftstamp.stamped" "oldObject" | indent 14 | trim }}
              || {{ include "driftstamp.stamped" "object" | indent 14 | trim }}
              || {{ include "driftstamp.tracked" . | indent 14 | trim }})
            && !({{ include "driftstamp.argoDryRun" . }}
              && request.userInfo.username.startsWith('system:')
              && !oldObject.metadata.?annotations[?'driftstamp.dev/summary'].hasValue()))
          || {{ include "driftstamp.overrules" . | indent 10 | trim }}
          {{- if and $repairsDiff $surfacesByDefault }}
          || {{ include "driftstamp.diffMayHide" . | indent 10 | trim }}
          {{- end }}
          || {{ include "driftstamp.guarded" . | indent 10 | trim }}
  # A tracked object that a person makes again is drift.
  - {{- include "driftstamp.hook" (list . "remake" "/mutate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    {{- include "driftstamp.rules" (list . (list "CREATE") "*" (list "")) | nindent 4 }}
    {{- include "driftstamp.namespaceSelector" (list . "Mutating" "remake" $active) | nindent 4 }}
    matchConditions:
      - name: manual-or-forged
        expression: |-
          {{ include "driftstamp.manualWrite" . | indent 10 | trim }}
          || {{ include "driftstamp.stampedAsNew" "object" | indent 10 | trim }}
  # Some kinds let a status write change annotations, the record among them.
  - {{- include "driftstamp.hook" (list . "status" "/mutate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    {{- include "driftstamp.rules" (list . (list "UPDATE") "*" (list "/status")) | nindent 4 }}
    {{- include "driftstamp.namespaceSelector" (list . "Mutating" "status" $active) | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: driftstamp.dev/drifted, operator: Exists}
    matchConditions:
      - name: stamp-changed
        expression: |-
          object.metadata.?labels[?'driftstamp.dev/drifted'] != oldObject.metadata.?labels[?'driftstamp.dev/drifted']
          || ['driftstamp.dev/record', 'driftstamp.dev/summary', 'kubectl.kubernetes.io/last-applied-configuration']
            .exists(key, object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  {{- if $repairsDiff }}
  {{- range $name, $namespaces := $diffs }}
  # A later webhook may turn Git's value into the live one, and then the note on a dry run must go again.
  # Where only labelled namespaces surface drift, this hook also takes the first call, so that the others make none.
  - {{- include "driftstamp.hook" (list $ $name "/mutate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    reinvocationPolicy: IfNeeded
    {{- include "driftstamp.rules" (list $ (list "UPDATE") "*" (list "")) | nindent 4 }}
    {{- include "driftstamp.namespaceSelector" (list $ "Mutating" $name $namespaces) | nindent 4 }}
    {{- if $surfacesByDefault }}
    objectSelector:
      matchExpressions:
        - {key: driftstamp.dev/pending, operator: Exists}
    {{- else }}
    objectSelector: {}
    {{- end }}
    matchConditions:
      - name: argo-cd-diff
        expression: |-
          {{ include "driftstamp.argoDryRun" $ }}
          {{- if not $surfacesByDefault }}
          && object.metadata.?labels[?'driftstamp.dev/pending'].hasValue()
          || {{ include "driftstamp.diffMayHide" $ | indent 10 | trim }}
          {{- end }}
  {{- end }}
  {{- end }}
  # Signs an unlock with the authenticated user, so it must not be skipped.
  - {{- include "driftstamp.hook" (list . "unlock" "/mutate") | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 2
    rules:
      - {apiGroups: [driftstamp.dev], apiVersions: ["*"], resources: [unlocks], operations: [CREATE], scope: "*"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "driftstamp.registration" . | nindent 2 }}
webhooks:
  # A delete can't be stamped. Here it is seen only once the admission policies have let it pass.
  - {{- include "driftstamp.hook" (list . "record" "/mutate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    {{- include "driftstamp.rules" (list . (list "DELETE") "*" (list "")) | nindent 4 }}
    {{- include "driftstamp.namespaceSelector" (list . "Validating" "record" $active) | nindent 4 }}
    matchConditions:
      - name: manual-or-drifted
        expression: |-
          {{ include "driftstamp.stamped" "oldObject" | indent 10 | trim }}
          || {{ include "driftstamp.guarded" . | indent 10 | trim }}
  # Creations, and what people do to the untracked objects around an Application.
  - {{- include "driftstamp.hook" (list . "observe" "/observe") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    {{- include "driftstamp.rules" (list . (list "CREATE") "*" (list "")) | nindent 4 }}
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/resize, pods/ephemeralcontainers, persistentvolumeclaims]
        operations: [UPDATE, DELETE]
        scope: "*"
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE], scope: "*"}
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [applications, applicationsets, appprojects]
        operations: [UPDATE, DELETE]
        scope: "*"
    {{- include "driftstamp.namespaceSelector" (list . "Validating" "observe" $active) | nindent 4 }}
    matchConditions:
      - name: manual
        expression: |-
          {{ include "driftstamp.manualWrite" . | indent 10 | trim }}
  # An entry must not go without a trace. With the install namespace, the trace would go too.
  - {{- include "driftstamp.hook" (list . "erase" "/validate") | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [driftstamp.dev], apiVersions: ["*"], resources: [manualedits], operations: [DELETE], scope: "*"}
    {{- include "driftstamp.namespaceSelector" (list . "Validating" "erase" (list (merge (dict "operator" "In") $notOwn))) | nindent 4 }}
    matchConditions:
      - name: not-the-server
        expression: |-
          !(request.userInfo.username in ['system:serviceaccount:{{ .Values.settings.namespace }}:driftstamp',
            'system:serviceaccount:kube-system:namespace-controller'])
  {{- range $name, $namespaces := $guards }}
  - {{- include "driftstamp.hook" (list $ $name "/validate/strict") | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    {{- include "driftstamp.rules" (list $ $writes "Namespaced" (list "" "/scale" "/status")) | nindent 4 }}
    {{- include "driftstamp.namespaceSelector" (list $ "Validating" $name $namespaces) | nindent 4 }}
    matchConditions:
      - name: manual-and-tracked
        expression: |-
          oldObject == null ?
          {{ ternary "true" (include "driftstamp.ownId" "object") $blocksCreates | indent 10 | trim }}
          && {{ include "driftstamp.manualWrite" $ | indent 10 | trim }} :
          (request.?subResource.orValue('') != 'status'
            || object.metadata.?labels != oldObject.metadata.?labels
            || object.metadata.?annotations != oldObject.metadata.?annotations)
          && {{ include "driftstamp.guarded" $ | indent 10 | trim }}
  {{- end }}
  - {{- include "driftstamp.hook" (list . "block-cluster-scoped" "/validate") | nindent 4 }}
    failurePolicy: {{ .Values.webhooks.clusterScopedFailurePolicy }}
    timeoutSeconds: 2
    {{- include "driftstamp.rules" (list . $writes "Cluster" (list "" "/scale")) | nindent 4 }}
    matchConditions:
      - name: manual-and-tracked
        expression: |-
          request.kind.kind != 'Namespace' && (oldObject == null
            ? {{ include "driftstamp.ownId" "object" | indent 12 | trim }}
              && {{ include "driftstamp.manual" . | indent 14 | trim }}
            : {{ include "driftstamp.guarded" . | indent 12 | trim }})
  # Fails open, so that an admin can always change a namespace's mode.
  - {{- include "driftstamp.hook" (list . "switches" "/validate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: "*"}
      - {apiGroups: [driftstamp.dev], apiVersions: ["*"], resources: [unlocks], operations: [CREATE, DELETE], scope: "*"}
    matchConditions:
      - name: mode-or-unlock
        expression: |-
          request.kind.kind == 'Unlock'
          || object.metadata.?labels[?'driftstamp.dev/mode'].orValue('-')
            != (oldObject == null ? '-' : oldObject.metadata.?labels[?'driftstamp.dev/mode'].orValue('-'))
          || oldObject != null && {{ include "driftstamp.guarded" . | indent 10 | trim }}

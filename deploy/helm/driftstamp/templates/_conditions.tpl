{{/* The CEL that keeps writes away from the webhook. */}}

{{/* A list of globs as one quoted regular expression. */}}
{{- define "driftstamp.regex" -}}
{{- $parts := list }}
{{- range . }}{{ $parts = append $parts (regexQuoteMeta . | replace "\\*" ".*") }}{{ end }}
{{- printf "^(?:%s)$" (join "|" $parts) | toJson }}
{{- end }}

{{/* Whether one of these managers made the write. Without the option, its entry is the one with a new time. */}}
{{- define "driftstamp.writtenBy" -}}
{{- if . -}}
{{- $regex := include "driftstamp.regex" . -}}
(has(request.options.fieldManager) ? request.options.fieldManager.matches({{ $regex }})
  : object != null && object.metadata.?managedFields.orValue([]).exists(m,
      m.?manager.orValue('').matches({{ $regex }})
      && (oldObject == null ? size(object.metadata.managedFields) == 1
        : !oldObject.metadata.?managedFields.orValue([]).exists(o, o.?manager == m.?manager && o.?time == m.?time))))
{{- else -}}
false
{{- end }}
{{- end }}

{{- define "driftstamp.argoDryRun" -}}
(request.dryRun && has(request.options.fieldManager) && request.options.fieldManager == 'argocd-controller')
{{- end }}

{{- define "driftstamp.argoKind" -}}
(request.kind.group == 'argoproj.io' && request.kind.kind in ['Application', 'ApplicationSet', 'AppProject'])
{{- end }}

{{/* Whether the writer is among these users or groups. */}}
{{- define "driftstamp.among" -}}
{{- $tests := list }}
{{- with .users }}
  {{- $tests = append $tests (printf "request.userInfo.username.matches(%s)" (include "driftstamp.regex" .)) }}
{{- end }}
{{- with .groups }}
  {{- $tests = append $tests (printf "request.userInfo.?groups.orValue([]).exists(g, g.matches(%s))" (include "driftstamp.regex" .)) }}
{{- end }}
{{- join " || " $tests }}
{{- end }}

{{/* Whether a person or a pipeline is writing, with the same result as webhook/context/identity.py.
Most writers are controllers that no list names, so one test of all the lists comes first. */}}
{{- define "driftstamp.manual" -}}
{{- $configured := .Values.settings.identities | default dict }}
{{- $builtIn := .Files.Get "files/identities.yaml" | fromYaml }}
{{- $managers := dict }}
{{- $named := dict "users" list "groups" list }}
{{- $controllers := dict "users" list "groups" list }}
{{- range $layer, $classes := dict "configured" $configured "builtIn" $builtIn }}
  {{- range $class := list "argocd" "ui" "agents" "people" "shared" "pipelines" "controllers" }}
    {{- $patterns := get $classes $class | default dict }}
    {{- $listed := ternary $controllers $named (eq $class "controllers") }}
    {{- range list "users" "groups" }}{{ $_ := set $listed . (concat (get $listed .) (get $patterns . | default list)) }}{{ end }}
    {{- $key := printf "%s-%s" $layer (has $class (list "argocd" "controllers") | ternary "machine" "manual") }}
    {{- range get (dict "ui" (list $key "ui") "agents" (list "agents")) $class | default (list $key) }}
      {{- $_ := set $managers . (concat (get $managers . | default list) ($patterns.managers | default list)) }}
    {{- end }}
  {{- end }}
{{- end -}}
({{ include "driftstamp.among" $named }} ? (
{{- range $classes := list $configured $builtIn }}
  {{- range $class := list "argocd" "ui" "agents" "people" "shared" "pipelines" "controllers" }}
    {{- with include "driftstamp.among" (get $classes $class | default dict) }}
{{ . }} ?
      {{- if eq $class "argocd" }} {{ include "driftstamp.writtenBy" $managers.ui }}
      {{- else if eq $class "ui" }} !{{ include "driftstamp.argoDryRun" $ }}
      {{- else if eq $class "agents" }} oldObject != null && !{{ include "driftstamp.argoKind" $ }}
  && !oldObject.metadata.?annotations[?'argocd.argoproj.io/source-uid'].hasValue()
      {{- else }} {{ ne $class "controllers" }}
      {{- end }} :
    {{- end }}
  {{- end }}
{{- end }} false) :
(request.userInfo.username.startsWith('system:serviceaccount:') ?
  ({{ include "driftstamp.writtenBy" (get $managers "configured-manual") }}
  || {{ include "driftstamp.writtenBy" (get $managers "builtIn-manual") }}
  && !{{ include "driftstamp.writtenBy" (get $managers "configured-machine") }}) :
  !request.userInfo.username.startsWith('system:'))
&& !({{ include "driftstamp.among" $controllers }}))
{{- end }}

{{/* Whether it has a tracking id that names it, and not a copy of its parent's. Takes object or oldObject. */}}
{{- define "driftstamp.ownId" -}}
({{ . }}.metadata.?annotations[?'argocd.argoproj.io/tracking-id'].orValue('').endsWith('/' + {{ . }}.metadata.?name.orValue('/'))
  && {{ . }}.metadata.annotations['argocd.argoproj.io/tracking-id'].contains('/' + request.kind.kind + ':'))
{{- end }}

{{/* Whether the object shows that it is tracked. Under label tracking, Argo CD has written it. */}}
{{- define "driftstamp.tracked" -}}
({{ include "driftstamp.ownId" "oldObject" }}
  || has(oldObject.metadata.labels) && oldObject.metadata.?managedFields.orValue([]).exists(m,
      m.?manager.orValue('') in ['argocd-controller', 'argocd-application-controller']))
{{- end }}

{{/* Whether only an Application's status can tell: for a definition, or where managedFields have lost track. */}}
{{- define "driftstamp.mayBeListed" -}}
(request.kind.kind == 'CustomResourceDefinition'
  || has(oldObject.metadata.labels) && (!has(oldObject.metadata.managedFields)
    || oldObject.metadata.managedFields.exists(m, m.?manager.orValue('') in ['before-first-apply', 'ancient-changes'])))
{{- end }}

{{/* Whether it carries a stamp that was made for it before it had a uid. Takes object or oldObject. */}}
{{- define "driftstamp.stampedAsNew" -}}
({{ . }}.metadata.?annotations[?'driftstamp.dev/record'].hasValue()
  && {{ . }}.metadata.annotations['driftstamp.dev/record'].contains('"new ' + request.kind.kind + '/'
    + {{ . }}.metadata.?namespace.orValue('') + '/' + {{ . }}.metadata.?name.orValue('') + '"'))
{{- end }}

{{/* Whether a person writes to something that lasts, and is not ours. */}}
{{- define "driftstamp.manualWrite" -}}
!(request.kind.group in ['driftstamp.dev', 'events.k8s.io', 'coordination.k8s.io', 'authentication.k8s.io',
  'authorization.k8s.io']) && request.kind.kind != 'Event'
&& {{ include "driftstamp.manual" . }}
{{- end }}

{{/* Whether it carries its own stamp, and not a copy of its parent's. Takes object or oldObject. */}}
{{- define "driftstamp.stamped" -}}
({{ . }}.metadata.?labels[?'driftstamp.dev/drifted'].hasValue()
  && ({{ . }}.metadata.?annotations[?'driftstamp.dev/record'].orValue('').contains(oldObject.metadata.uid)
    || {{ include "driftstamp.stampedAsNew" . | indent 4 | trim }}))
{{- end }}

{{/* Whether it is a server-side diff that may hide a change. */}}
{{- define "driftstamp.diffMayHide" -}}
{{ include "driftstamp.argoDryRun" . }}
&& (oldObject.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].hasValue()
  || oldObject.metadata.?annotations[?'driftstamp.dev/summary'].hasValue()
  || request.kind.group.contains('.') && object.exists(key,
    !(key in ['metadata', 'status']) && (!(key in oldObject) || object[key] != oldObject[key])))
&& {{ include "driftstamp.tracked" . }}
{{- end }}

{{/* Whether Argo CD's write takes a field from another manager, or scales up from zero, which has no owner.
It may repeat a sync that was shaped, or revert a scale that is not on the record yet. */}}
{{- define "driftstamp.overrules" -}}
{{- $configured := (.Values.settings.identities | default dict).argocd | default dict }}
{{- $users := concat (.Files.Get "files/identities.yaml" | fromYaml).argocd.users ($configured.users | default list) -}}
({{ include "driftstamp.among" (dict "users" $users "groups" $configured.groups) }})
&& !request.dryRun && (oldObject.metadata.?managedFields.orValue([]).exists(m,
    !m.?manager.orValue('').startsWith('argocd-') && !(m in object.metadata.?managedFields.orValue([])))
  || oldObject.?spec.?replicas.orValue(1) == 0 && object.?spec.?replicas.orValue(1) != 0)
&& {{ include "driftstamp.tracked" . }}
{{- end }}

{{- define "driftstamp.guarded" -}}
{{ include "driftstamp.manual" . }}
&& (request.?subResource.orValue('') == 'scale'
|| {{ include "driftstamp.tracked" . }}
|| {{ include "driftstamp.mayBeListed" . }}
|| {{ include "driftstamp.stamped" "oldObject" }})
{{- end }}

{{- /* The copies are a kind of their own, so that the right to read them opens no ManualEdit. */ -}}
{{- range $kind, $short := dict "ManualEdit" "medit" "RecentEdit" "redit" }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "driftstamp.keptMetadata" (printf "%ss.driftstamp.dev" (lower $kind)) | nindent 2 }}
spec:
  group: driftstamp.dev
  scope: Namespaced
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s, singular: {{ lower $kind }}, shortNames: [{{ $short }}]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: User, type: string, jsonPath: .spec.user}
        - {name: In, type: string, jsonPath: .spec.target.namespace}
        - {name: Kind, type: string, jsonPath: .spec.target.kind}
        - {name: Object, type: string, jsonPath: .spec.target.name}
        - {name: Outcome, type: string, jsonPath: .spec.outcome}
        - {name: End, type: string, jsonPath: .status.end}
        - {name: Age, type: date, jsonPath: .spec.time}
        - {name: App, type: string, jsonPath: .spec.app, priority: 1}
        - {name: Person, type: string, jsonPath: .spec.person, priority: 1}
        - {name: Reason, type: string, jsonPath: .spec.reason, priority: 1}
        - {name: Count, type: integer, jsonPath: .status.count, priority: 1}
        - {name: Field, type: string, jsonPath: ".spec.changes[0].path", priority: 1}
      schema:
        openAPIV3Schema:
          description: One manual change, or one attempt at it.{{ if eq $kind "RecentEdit" }} It is the namespace's copy of a ManualEdit.{{ end }}
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [action, time, user, target]
              properties:
                action:
                  type: string
                  enum:
                    [Edit, Scale, Delete, Create, Change, Sync, Routine, Denial, Unlock, Lock, ModeChange, Accept, Surface, Keep, Erase]
                time: {type: string, format: date-time}
                microsecond: {type: integer, description: Orders the entries within a second.}
                user: {type: string, description: The authenticated user.}
                person: {type: string, description: Who was behind the Argo CD UI.}
                alias: {type: string, description: The name behind an opaque user id.}
                identity: {type: string}
                shared: {type: boolean, description: Several people use this identity.}
                manager: {type: string, description: The tool's field manager.}
                app: {type: string}
                destination: {type: string, description: "The namespace that the target deploys to, if that is an Application."}
                destinationCluster: {type: string, description: "Its cluster, unless that is this one."}
                mode: {type: string}
                cluster: {type: string, description: The setting clusterName.}
                erased: {type: string, description: The name of the entry that an Erase deleted.}
                stays: {type: string, enum: [all, some, none], description: How much of an edit a sync leaves in place.}
                blockable: {type: boolean, description: Block mode denies this or would.}
                reason: {type: string}
                outcome: {type: string, enum: [Confirmed, Unconfirmed]}
                note: {type: string, description: Why the outcome is unconfirmed.}
                dropped: {type: integer, description: How many more changes there were than are listed.}
                target:
                  type: object
                  required: [apiVersion, kind, name]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    resource: {type: string}
                    namespace: {type: string}
                    name: {type: string}
                    uid: {type: string}
                    resourceVersion: {type: string}
                changes:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [path, op]
                    properties:
                      path: {type: string}
                      op: {type: string, enum: [add, replace, remove, reorder]}
            status:
              type: object
              description: What happened afterwards. Only the server writes it.
              properties:
                end:
                  type: string
                  description: Live while any change is, and then how the last one ended.
                  enum: [live, reverted, adopted, undone, accepted, overwritten, deleted]
                count: {type: integer, description: How often a denial came that day.}
                lastTime: {type: string, format: date-time}
                ends:
                  type: array
                  items:
                    type: object
                    required: [how]
                    properties:
                      how: {type: string}
                      time: {type: string}
                      user: {type: string}
                      revision: {type: string, description: The Git revision of the sync that did it.}
                      reason: {type: string}
                      inferred: {type: boolean, description: It was read from the object later.}
                      unconfirmed: {type: boolean, description: The write that did it could not be checked.}
                      changes: {type: array, items: {type: integer}, description: Places in spec.changes.}
---
{{- end }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "driftstamp.keptMetadata" "historygaps.driftstamp.dev" | nindent 2 }}
spec:
  group: driftstamp.dev
  scope: Namespaced
  names: {kind: HistoryGap, plural: historygaps, singular: historygap}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Until, type: string, jsonPath: .spec.until}
      schema:
        openAPIV3Schema:
          description: Entries about the namespace with this name have been dropped.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [until]
              properties:
                until: {type: string, format: date-time, description: No later entry has been dropped.}
                editsUntil: {type: string, format: date-time, description: No later edit has been dropped.}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "driftstamp.clusterMetadata" "driftedobjects.driftstamp.dev" | nindent 2 }}
spec:
  group: driftstamp.dev
  scope: Namespaced
  names: {kind: DriftedObject, plural: driftedobjects, singular: driftedobject, shortNames: [drift]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.target.kind}
        - {name: Object, type: string, jsonPath: .spec.target.name}
        - {name: App, type: string, jsonPath: .spec.app}
        - {name: Fields, type: integer, jsonPath: .spec.fields}
        - {name: User, type: string, jsonPath: ".spec.changes[0].user"}
        - {name: Age, type: date, jsonPath: .spec.since}
        - {name: Field, type: string, jsonPath: ".spec.changes[0].path", priority: 1}
        - {name: Held, type: string, jsonPath: ".spec.changes[0].held", priority: 1}
      schema:
        openAPIV3Schema:
          description: One object's live drift, without its values.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [target]
              properties:
                target: {type: object, x-kubernetes-preserve-unknown-fields: true}
                app: {type: string}
                namespace: {type: string, description: The namespace whose mode the object follows.}
                fields: {type: integer}
                since: {type: string, description: When the oldest field was edited.}
                keptSince: {type: string}
                changes:
                  type: array
                  description: "The 20 oldest, each with its path, user and time, and why it is held or kept."
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "driftstamp.clusterMetadata" "unlocks.driftstamp.dev" | nindent 2 }}
spec:
  group: driftstamp.dev
  scope: Namespaced
  names: {kind: Unlock, plural: unlocks, singular: unlock}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: User, type: string, jsonPath: .spec.user}
        - {name: Expires, type: string, jsonPath: .spec.expires}
        - {name: Object, type: string, jsonPath: .spec.target.name}
        - {name: Reason, type: string, jsonPath: .spec.reason}
      schema:
        openAPIV3Schema:
          description: A window in which a namespace in block mode takes manual edits.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [reason, duration]
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: an unlock can't be changed; open a new one}
              properties:
                reason: {type: string, minLength: 1, maxLength: 200}
                duration: {type: string, maxLength: 40}
                user: {type: string, description: Set by driftstamp.}
                expires: {type: string, format: date-time, description: Set by driftstamp.}
                target:
                  description: The one object that is opened. Without it the whole namespace is.
                  type: object
                  required: [kind, name]
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}

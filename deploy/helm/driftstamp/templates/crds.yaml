apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "driftstamp.keptMetadata" "manualedits.driftstamp.dev" | nindent 2 }}
spec:
  group: driftstamp.dev
  scope: Namespaced
  names: {kind: ManualEdit, plural: manualedits, singular: manualedit, shortNames: [medit]}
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
        - {name: Age, type: date, jsonPath: .spec.time}
        - {name: App, type: string, jsonPath: .spec.app, priority: 1}
        - {name: Person, type: string, jsonPath: .spec.person, priority: 1}
        - {name: Field, type: string, jsonPath: ".spec.changes[0].path", priority: 1}
      schema:
        openAPIV3Schema:
          description: One manual change, or one attempt at it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [action, time, user, target]
              properties:
                action:
                  type: string
                  enum: [Edit, Scale, Delete, Routine, Denial, Unlock, Lock, ModeChange, Accept, Surface]
                time: {type: string, format: date-time}
                user: {type: string, description: The authenticated user.}
                person: {type: string, description: Who was behind the Argo CD UI.}
                identity: {type: string}
                shared: {type: boolean, description: Several people use this identity.}
                manager: {type: string, description: The tool's field manager.}
                app: {type: string}
                mode: {type: string}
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

# The source of the chart's values.schema.json. `make manifests` adds `settings` from the server's own types.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
definitions:
  kinds:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [apiGroups, resources]
      properties:
        apiGroups: {type: array, minItems: 1, items: {type: string}}
        resources: {type: array, minItems: 1, items: {type: string}}
properties:
  global: {type: object}
  image:
    type: object
    additionalProperties: false
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: string}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
      pullSecrets: {type: array}
  createNamespace: {type: boolean}
  replicas: {type: integer, minimum: 1}
  resources: {type: object}
  priorityClassName: {type: string}
  nodeSelector: {type: object}
  tolerations: {type: array}
  podAnnotations: {type: object}
  port: {type: integer, minimum: 1024, maximum: 65535}
  webhooks:
    type: object
    additionalProperties: false
    properties:
      rules: {$ref: "#/definitions/kinds"}
      clusterScopedFailurePolicy: {enum: [Ignore, Fail]}
  rbac:
    type: object
    additionalProperties: false
    properties:
      conditions: {type: boolean}
      confirm: {$ref: "#/definitions/kinds"}
      scale: {$ref: "#/definitions/kinds"}
  tls:
    type: object
    additionalProperties: false
    properties:
      source: {enum: [selfMade, certManager, secret]}
      secretName: {type: string}
      issuerRef: {type: object}
      clientCaConfigMap: {type: string}
  hubKubeconfigSecret: {type: string}
  notifyUrlSecret: {type: string}
  archiveUrlSecret: {type: string}
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      from: {type: array}
  autoscaling:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      maxReplicas: {type: integer, minimum: 1}
      cpuUtilization: {type: integer, minimum: 1}
  monitoring:
    type: object
    additionalProperties: false
    properties:
      serviceMonitor: {type: boolean}
      alerts: {type: boolean}
      dashboard: {type: boolean}
      labels: {type: object}

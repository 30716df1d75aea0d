# The values that the API server fills in, by kind and path. A field with an empty list gets a value that varies.
pod:
  dnsPolicy: [ClusterFirst]
  restartPolicy: [Always]
  schedulerName: [default-scheduler]
  terminationGracePeriodSeconds: [30]
  enableServiceLinks: [true]
  preemptionPolicy: [PreemptLowerPriority]
  serviceAccount: []
  "*[*].terminationMessagePath": [/dev/termination-log]
  "*[*].terminationMessagePolicy": [File]
  "*[*].imagePullPolicy": [IfNotPresent, Always]
  "*[*].ports[*].protocol": [TCP]
  "*[*].env[*].valueFrom.fieldRef.apiVersion": [v1]
  "*[*].env[*].valueFrom.resourceFieldRef.divisor": ["0"]
  "*[*].*.httpGet.scheme": [HTTP]
  "*[*].*.httpGet.path": [/]
  "*[*].lifecycle.*.httpGet.scheme": [HTTP]
  "*[*].lifecycle.*.httpGet.path": [/]
  "*[*].*.grpc.service": [""]
  "*[*].*.failureThreshold": [3]
  "*[*].*.successThreshold": [1]
  "*[*].*.periodSeconds": [10]
  "*[*].*.timeoutSeconds": [1]
  volumes[*].*.defaultMode: [420]
  volumes[*].hostPath.type: [""]
  volumes[*].ephemeral.volumeClaimTemplate.spec.volumeMode: [Filesystem]

# Where each kind has its Pod.
podAt:
  Pod: spec
  PodTemplate: template.spec
  ReplicationController: spec.template.spec
  ReplicaSet: spec.template.spec
  Deployment: spec.template.spec
  StatefulSet: spec.template.spec
  DaemonSet: spec.template.spec
  Job: spec.template.spec
  CronJob: spec.jobTemplate.spec.template.spec

kinds:
  ReplicationController: {spec.replicas: [1]}
  ReplicaSet: {spec.replicas: [1]}
  Deployment:
    spec.replicas: [1]
    spec.progressDeadlineSeconds: [600]
    spec.revisionHistoryLimit: [10]
    spec.strategy.type: [RollingUpdate]
    spec.strategy.rollingUpdate.maxSurge: [25%]
    spec.strategy.rollingUpdate.maxUnavailable: [25%]
  StatefulSet:
    spec.replicas: [1]
    spec.revisionHistoryLimit: [10]
    spec.podManagementPolicy: [OrderedReady]
    spec.updateStrategy.type: [RollingUpdate]
    spec.updateStrategy.rollingUpdate.partition: [0]
    spec.updateStrategy.rollingUpdate.maxUnavailable: [1]
    spec.persistentVolumeClaimRetentionPolicy.*: [Retain]
  DaemonSet:
    spec.revisionHistoryLimit: [10]
    spec.updateStrategy.type: [RollingUpdate]
    spec.updateStrategy.rollingUpdate.maxSurge: [0]
    spec.updateStrategy.rollingUpdate.maxUnavailable: [1]
  Job:
    spec.backoffLimit: [6]
    spec.completionMode: [NonIndexed]
    spec.completions: [1]
    spec.parallelism: [1]
    spec.manualSelector: [false]
    spec.podReplacementPolicy: [TerminatingOrFailed]
    spec.suspend: [false]
  CronJob:
    spec.concurrencyPolicy: [Allow]
    spec.failedJobsHistoryLimit: [1]
    spec.successfulJobsHistoryLimit: [3]
    spec.suspend: [false]
  Service:
    spec.type: [ClusterIP]
    spec.ports[*].protocol: [TCP]
    spec.sessionAffinity: [None]
    spec.sessionAffinityConfig.clientIP.timeoutSeconds: [10800]
    spec.internalTrafficPolicy: [Cluster]
    spec.externalTrafficPolicy: [Cluster]
    spec.allocateLoadBalancerNodePorts: [true]
    spec.ipFamilyPolicy: [SingleStack]
  Secret: {type: [Opaque]}
  Namespace: {'metadata.labels["kubernetes.io/metadata.name"]': []}
  PersistentVolumeClaim: {spec.volumeMode: [Filesystem]}
  PersistentVolume:
    spec.volumeMode: [Filesystem]
    spec.persistentVolumeReclaimPolicy: [Retain]
    spec.hostPath.type: [""]
  StorageClass: {reclaimPolicy: [Delete], volumeBindingMode: [Immediate]}
  PriorityClass: {preemptionPolicy: [PreemptLowerPriority]}
  CSIDriver:
    spec.attachRequired: [true]
    spec.fsGroupPolicy: [ReadWriteOnceWithFSType]
    spec.podInfoOnMount: [false]
    spec.requiresRepublish: [false]
    spec.seLinuxMount: [false]
    spec.storageCapacity: [false]
    spec.volumeLifecycleModes[*]: [Persistent]
  HorizontalPodAutoscaler:
    spec.minReplicas: [1]
    spec.metrics: [[{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]]
    spec.behavior.*.selectPolicy: [Max]
    spec.behavior.scaleUp.stabilizationWindowSeconds: [0]
    spec.behavior.scaleUp.policies:
      - [{type: Pods, value: 4, periodSeconds: 15}, {type: Percent, value: 100, periodSeconds: 15}]
    spec.behavior.scaleDown.policies: [[{type: Percent, value: 100, periodSeconds: 15}]]
  NetworkPolicy:
    spec.policyTypes: [[Ingress], [Ingress, Egress]]
  MutatingWebhookConfiguration: &webhooks
    webhooks[*].failurePolicy: [Fail]
    webhooks[*].matchPolicy: [Equivalent]
    webhooks[*].reinvocationPolicy: [Never]
    webhooks[*].timeoutSeconds: [10]
    webhooks[*].clientConfig.service.port: [443]
  ValidatingWebhookConfiguration: *webhooks
  ValidatingAdmissionPolicy: {spec.failurePolicy: [Fail]}
  APIService: {spec.service.port: [443]}
  CustomResourceDefinition:
    spec.conversion.strategy: [None]
    spec.conversion.webhook.clientConfig.service.port: [443]

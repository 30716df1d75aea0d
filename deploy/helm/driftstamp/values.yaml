# No image is published: build deploy/Containerfile, push it, and name it here.
image:
  repository: driftstamp
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The server's settings file, as docs/settings.md describes it. The webhooks' conditions are built from it too.
settings:
  namespace: driftstamp
  defaultMode: surface

# Helm makes the namespace itself with --create-namespace.
createNamespace: false

replicas: 2
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
# A private GKE control plane reaches only ports 443 and 10250. On EKS Fargate the kubelet has 10250, so take 8443.
port: 10250

webhooks:
  # What is watched. For platforms that reject wildcards, see values-explicit-rules.yaml.
  rules:
    - apiGroups: ["*"]
      resources: ["*"]
  # The API server can't tell which namespace a cluster-scoped object follows. With Fail, an outage stops
  # people's edits to all tracked cluster-scoped objects, in block mode or not.
  clusterScopedFailurePolicy: Ignore

rbac:
  # More kinds to read, so that edits to them are confirmed. Kinds that join the `view` role are read already.
  confirm: []
  # Put the ManualEditWarning condition on Applications. A policy keeps the server from changing anything else there.
  conditions: true
  # Kinds on which `kubectl scale` is recorded. The server may patch these.
  scale:
    - apiGroups: [apps]
      resources: [deployments, statefulsets, replicasets]
    - apiGroups: [""]
      resources: [replicationcontrollers]
    - apiGroups: [argoproj.io]
      resources: [rollouts]

tls:
  # selfMade, certManager, or secret
  source: selfMade
  # For `secret`: a Secret with tls.crt, tls.key and ca.crt.
  secretName: ""
  # For `certManager`. Left empty, the chart adds a CA and an issuer.
  issuerRef: {}
  # A ConfigMap whose ca.crt signed the API server's client certificate.
  clientCaConfigMap: ""

# A Secret whose key `kubeconfig` reads the cluster that runs Argo CD.
hubKubeconfigSecret: ""
# A Secret whose key `url` is the address of the outgoing webhook.
notifyUrlSecret: ""
# A Secret whose key `url` is the address of the PostgreSQL archive. It needs settings.clusterName.
# Its other keys, such as a ca.crt, are in /etc/driftstamp/archive.
archiveUrlSecret: ""

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may connect: the control plane and Prometheus.
  from: []

autoscaling:
  enabled: false
  maxReplicas: 6
  cpuUtilization: 400

monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  labels: {}

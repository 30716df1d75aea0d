# The lists that settings add to. `make manifests` copies the identities into the chart.
identities:
  argocd:
    users:
      - "system:serviceaccount:*:*argocd-application-controller"
      - "system:serviceaccount:kube-system:argocd-manager"
    managers: [argocd-controller, argocd-application-controller]
  ui:
    users: ["system:serviceaccount:*:*argocd-server"]
    managers: [argocd-server]
  agents:
    users: ["system:serviceaccount:*:*argocd-agent-agent", "system:serviceaccount:*:*-agent-helm-sa"]
  shared:
    users:
      - "system:admin"
      - "system:anonymous"
      - "kube:admin"
      - kubernetes-admin
      - kubernetes-super-admin
      - masterclient
      - clusterAdmin
      - clusterUser
      - "system:serviceaccount:kubernetes-dashboard:*"
      - "system:serviceaccount:*:kubernetes-dashboard*"
      - "system:serviceaccount:*:headlamp*"
      - "system:serviceaccount:*:skooner*"
      - "system:serviceaccount:portainer:*"
    managers: [Mozilla, k9s, headlamp*, dashboard*]
  pipelines:
    managers: ["kubectl*", oc, helm, Terraform, "terraform-provider-*", HashiCorp, "pulumi-*"]
  controllers:
    users:
      - aksService
      - hcpService
      - "eks:*"
      - "*@container-engine-robot.iam.gserviceaccount.com"
      - cluster-autoscaler
      - "vpa-*"
      - cloud-controller-manager
      - k3s-cloud-controller-manager
      - rke2-cloud-controller-manager
    groups: ["system:nodes"]

routine:
  - paths:
      - spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]
      - metadata.annotations["kubernetes.io/change-cause"]
      - metadata.annotations["deployment.kubernetes.io/revision"]
      - metadata.annotations["deprecated.daemonset.template.generation"]
      - metadata.annotations["reconcile.fluxcd.io/requestedAt"]
  - group: argoproj.io
    kind: Application*
    paths:
      - operation
      - metadata.annotations["argocd.argoproj.io/refresh"]
      - metadata.annotations["argocd.argoproj.io/refresh-timestamp"]
      - metadata.annotations["argocd.argoproj.io/hydrate"]
      - metadata.annotations["argocd.argoproj.io/hydrate-timestamp"]
      - metadata.annotations["argocd.argoproj.io/application-set-refresh"]
  - {group: argoproj.io, kind: Rollout, paths: [spec.paused, spec.restartAt]}
  - group: external-secrets.io
    paths:
      - metadata.annotations.force-sync
      - metadata.annotations["external-secrets.io/force-sync"]
  - group: ""
    kind: Namespace
    paths: ['metadata.labels["driftstamp.dev/mode"]']

sensitive:
  # Tools copy a Secret's values, or hashes of them, into its annotations.
  - {group: "", kind: Secret, paths: [data, stringData, metadata.annotations]}

# Fields that can't be unset, or whose removal loses data.
hold:
  - paths:
      - metadata.finalizers
      - metadata.ownerReferences
      - metadata.annotations["argocd.argoproj.io/sync-options"]
      - metadata.annotations["helm.sh/resource-policy"]
      - spec.reclaimPolicy
      - spec.deletionPolicy
  - {group: "", kind: ConfigMap, paths: [immutable]}
  - {group: "", kind: Secret, paths: [immutable, type]}
  - {group: "", kind: "PersistentVolume*"}
  - group: ""
    kind: PersistentVolumeClaim
    paths: ['metadata.annotations["volume.beta.kubernetes.io/storage-class"]']
  - {group: "", kind: Pod}
  - {group: "", kind: Node, paths: [spec.podCIDR, spec.podCIDRs, spec.providerID]}
  - {group: "", kind: Namespace, paths: [spec]}
  - {group: "", kind: ResourceQuota, paths: [spec.scopes, spec.scopeSelector]}
  - group: ""
    kind: Service
    paths:
      - spec.clusterIP
      - spec.clusterIPs
      - spec.ipFamilies
      - spec.ipFamilyPolicy
      - spec.loadBalancerClass
      - spec.healthCheckNodePort
      - spec.ports[*].nodePort
  - {group: apps, paths: [spec.selector]}
  - group: apps
    kind: StatefulSet
    paths:
      - spec.persistentVolumeClaimRetentionPolicy
      - spec.volumeClaimTemplates
      - spec.serviceName
      - spec.podManagementPolicy
      - spec.ordinals
  - {group: batch, kind: Job}
  - {group: storage.k8s.io}
  - {group: snapshot.storage.k8s.io}
  - {group: scheduling.k8s.io}
  - {group: node.k8s.io}
  - {group: resource.k8s.io}
  - {group: apiextensions.k8s.io}
  - {group: networking.k8s.io, kind: ServiceCIDR}

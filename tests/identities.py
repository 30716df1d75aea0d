"""User, group, field manager, and the right class. The server and the chart's conditions are both held to it."""

ACCOUNT = "system:serviceaccount:"

CASES = [
    ("dana@example.com", "", "kubectl-edit", "person"),
    ("dana@example.com", "", "argocd-controller", "person"),
    ("dana@example.com", "system:masters", "kube-controller-manager", "person"),
    ("arn:aws:sts::1:assumed-role/admin/dana", "", "node-fetch", "person"),
    ("system:admin", "", "kubectl-edit", "shared"),
    ("kubernetes-admin", "", "kubectl-edit", "shared"),
    ("masterclient", "", "kubectl-edit", "shared"),
    ("kube:admin", "", "oc", "shared"),
    (ACCOUNT + "kubernetes-dashboard:admin-user", "", "anything", "shared"),
    (ACCOUNT + "kube-system:headlamp-admin", "", "anything", "shared"),
    (ACCOUNT + "tools:viewer", "", "Mozilla", "shared"),
    (ACCOUNT + "argocd:argocd-application-controller", "", "argocd-controller", "argocd"),
    (ACCOUNT + "argocd:argocd-application-controller", "", "kubectl-client-side-apply", "argocd"),
    (ACCOUNT + "openshift-gitops:openshift-gitops-argocd-application-controller", "", "other", "argocd"),
    (ACCOUNT + "kube-system:argocd-manager", "", "argocd-application-controller", "argocd"),
    (ACCOUNT + "shop:deployer", "", "argocd-controller", "argocd"),
    (ACCOUNT + "argocd:argocd-server", "", "argocd-server", "ui"),
    (ACCOUNT + "kube-system:argocd-manager", "", "argocd-server", "ui"),
    (ACCOUNT + "ci:runner", "", "kubectl-set", "pipeline"),
    (ACCOUNT + "ci:runner", "", "helm", "pipeline"),
    (ACCOUNT + "ci:runner", "", "Terraform", "pipeline"),
    (ACCOUNT + "ci:runner", "", "HashiCorp", "pipeline"),
    (ACCOUNT + "shop:deployer", "", "argocd-server", "ui"),
    (ACCOUNT + "argocd:argocd-agent-agent", "", "argocd-agent", "agent"),
    (ACCOUNT + "flux-system:helm-controller", "", "helm-controller", "controller"),
    (ACCOUNT + "operators:brand-new", "", "manager", "controller"),
    (ACCOUNT + "openshift-ingress-operator:ingress-operator", "", "ingress-operator", "controller"),
    ("system:kube-controller-manager", "system:masters", "kube-controller-manager", "controller"),
    ("system:addon-manager", "", "kubectl-client-side-apply", "controller"),
    ("system:k3s-supervisor", "system:masters", "deploy", "controller"),
    ("k3s-cloud-controller-manager", "", "k3s", "controller"),
    ("aksService", "system:masters", "kubectl-client-side-apply", "controller"),
    ("eks:addon-manager", "", "eks", "controller"),
    ("service-1@container-engine-robot.iam.gserviceaccount.com", "", "gke", "controller"),
    ("service-1@container-engine-robotXiam.gserviceaccount.com", "", "gke", "person"),
    ("cluster-autoscaler", "", "cluster-autoscaler", "controller"),
    ("vpa-updater", "", "updater", "controller"),
    ("kubelet", "system:nodes", "kubelet", "controller"),
]

CONFIGURED = {
    "argocd": {"users": ["arn:aws:sts::*:assumed-role/argocd/*"]},
    "people": {"users": [ACCOUNT + "people:*"], "managers": ["o'brien-tool"]},
    "pipelines": {"groups": ["ci"]},
    "controllers": {"users": ["robot@example.com", "kubernetes-admin"], "managers": ["helm"]},
}

CONFIGURED_CASES = [
    ("arn:aws:sts::1:assumed-role/argocd/x", "", "argocd-application-controller", "argocd"),
    ("arn:aws:sts::1:assumed-role/argocd/x", "", "argocd-server", "ui"),
    (ACCOUNT + "people:dana", "", "anything", "person"),
    (ACCOUNT + "tools:portal", "", "o'brien-tool", "person"),
    ("runner@example.com", "ci", "anything", "pipeline"),
    ("robot@example.com", "", "kubectl-edit", "controller"),
    ("kubernetes-admin", "", "kubectl-edit", "controller"),
    (ACCOUNT + "operators:charts", "", "helm", "controller"),
    ("dana@example.com", "", "helm", "person"),
]

# For platforms that reject wildcard webhook rules. Add the custom kinds that Argo CD manages for you.
webhooks:
  rules:
    - apiGroups: [""]
      resources: [configmaps, secrets, services, serviceaccounts, persistentvolumeclaims, resourcequotas, limitranges]
    - apiGroups: [apps]
      resources: [deployments, statefulsets, daemonsets]
    - apiGroups: [batch]
      resources: [cronjobs, jobs]
    - apiGroups: [autoscaling]
      resources: [horizontalpodautoscalers]
    - apiGroups: [networking.k8s.io]
      resources: [ingresses, networkpolicies]
    - apiGroups: [policy]
      resources: [poddisruptionbudgets]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [roles, rolebindings]
    - apiGroups: [argoproj.io]
      resources: [applications, applicationsets, appprojects, rollouts]

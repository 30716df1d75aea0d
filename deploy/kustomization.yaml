apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
# No image is published. Name the one that you built from Containerfile.
images:
  - name: driftstamp
    newName: driftstamp
# The right to patch Applications must come after the policy that narrows it.
sortOptions:
  order: fifo

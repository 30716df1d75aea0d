apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
# No image is published. Name the one that you built from Containerfile.
images:
  - name: driftstamp
    newName: driftstamp

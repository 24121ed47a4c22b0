# kubectl apply --kustomize deploy. It needs the secret `spanjudge`: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/collector.yaml
  - kubernetes/nightly.yaml
configMapGenerator:
  - name: spanjudge
    files: [settings/spanjudge.yaml, settings/evaluators.yaml]
    options: {disableNameSuffixHash: true}  # kubernetes/reevaluate.yaml is created apart, and names it.
  # - name: spanjudge-shop
  #   files: [settings/projects/shop/spanjudge.yaml]

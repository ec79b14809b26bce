apiVersion: v1
kind: Namespace
metadata:
  name: emberfs
  labels:
    pod-security.kubernetes.io/enforce: privileged

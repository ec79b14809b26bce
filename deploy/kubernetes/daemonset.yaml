# Shows the node's /shared/datasets, cached, at the node's /mnt/emberfs/data.
# Set the image, and the paths of the volumes "source" and "cache".
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: emberfs
  namespace: emberfs
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: emberfs
  # Replacing the pod ends every open file on its node. ./rollout waits for the jobs first.
  updateStrategy:
    type: OnDelete
  template:
    metadata:
      labels:
        app.kubernetes.io/name: emberfs
    spec:
      # A caller's supplementary groups and pod are read from /proc.
      hostPID: true
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      # Time to sync the cache.
      terminationGracePeriodSeconds: 120
      nodeSelector:
        emberfs/enabled: "true"
      # No taint may evict the daemon from under jobs that tolerate it.
      tolerations:
        - operator: Exists
      containers:
        - name: emberfs
          image: emberfs:0.1.0
          command:
            - sh
            - -c
            # After a kill the mount point is a dead mount, which mkdir cannot look at and
            # emberfs clears. If it is really missing, emberfs says so.
            - mkdir /mnt/emberfs/data 2>/dev/null; exec emberfs mount "$@"
            - sh
          args:
            - /source
            - /mnt/emberfs/data
            - --cache=/cache/data
            - --size=80%
            - --foreground
          securityContext:
            # For /dev/fuse, passthrough and Bidirectional propagation.
            privileged: true
          # No memory limit: the kubelet has the whole container killed when it is reached.
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
          # No liveness probe: the keeper restarts a worker with files open, the kubelet cannot.
          readinessProbe:
            exec:
              command: [emberfs, stats, /mnt/emberfs/data]
            periodSeconds: 10
            timeoutSeconds: 10
          volumeMounts:
            - name: source
              mountPath: /source
              mountPropagation: HostToContainer
            - name: cache
              mountPath: /cache
            - name: mounts
              mountPath: /mnt/emberfs
              mountPropagation: Bidirectional
            - name: control
              mountPath: /run/emberfs
      volumes:
        - name: source
          hostPath:
            path: /shared/datasets
            type: Directory
        # Never created here, so that a missing disk does not put the cache on the root disk.
        - name: cache
          hostPath:
            path: /nvme/emberfs
            type: Directory
        - name: mounts
          hostPath:
            path: /mnt/emberfs
            type: DirectoryOrCreate
        - name: control
          hostPath:
            path: /run/emberfs
            type: DirectoryOrCreate

# Training starts only once its dataset is on the node's disk.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  activeDeadlineSeconds: 86400
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        emberfs/enabled: "true"
      # The source checks these ids, for the preload and for the training alike.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        supplementalGroups: [2000]
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: preload
          image: emberfs:0.1.0
          # Nothing runs when a pod ends, so the pin has a lease as long as the job's deadline.
          command: [emberfs, preload, /mnt/emberfs/data/imagenet]
          args: [--pin, --lease=24h, --job=$(POD_UID)]
          env:
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: mounts
              mountPath: /mnt/emberfs
              mountPropagation: HostToContainer
            - name: control
              mountPath: /run/emberfs
              readOnly: true
      containers:
        # Put your own image and command here. It needs no emberfs program.
        - name: train
          image: emberfs:0.1.0
          command: [sh, -c, "find /mnt/emberfs/data/imagenet -type f -exec cat {} + | wc -c"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: mounts
              mountPath: /mnt/emberfs
              mountPropagation: HostToContainer
      volumes:
        - name: mounts
          persistentVolumeClaim:
            claimName: emberfs-mounts
        - name: control
          persistentVolumeClaim:
            claimName: emberfs-control

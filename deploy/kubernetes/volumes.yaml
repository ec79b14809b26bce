# Apply this in the jobs' namespace. The sizes are required, and limit nothing. The volumes are
# hostPath, not local: a pod's fsGroup would change the group of every file in a local one.
#
# The folder above the mount, so that a running container also gets the next mount.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: emberfs-mounts
spec:
  storageClassName: emberfs
  accessModes: [ReadWriteMany]
  persistentVolumeReclaimPolicy: Retain
  capacity:
    storage: 1Gi
  hostPath:
    path: /mnt/emberfs
    type: Directory
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: emberfs-mounts
spec:
  storageClassName: emberfs
  volumeName: emberfs-mounts
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
# The control socket's folder, for containers that run the emberfs command.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: emberfs-control
spec:
  storageClassName: emberfs
  accessModes: [ReadWriteMany]
  persistentVolumeReclaimPolicy: Retain
  capacity:
    storage: 1Gi
  hostPath:
    path: /run/emberfs
    type: Directory
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: emberfs-control
spec:
  storageClassName: emberfs
  volumeName: emberfs-control
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi

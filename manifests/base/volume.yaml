# Models, image features, stored answers and checkpoints. User 1000 must be able to write to it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sure-workspace
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Ti

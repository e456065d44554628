# KServe: vLLM serves a folder that `sure models export` wrote, and `sure serve` stands in front of it.
# Replace each FILL-IN. KServe needs the containers to have these two names.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: sure
  annotations:
    # Knative gives up on a revision after 600 s, which a download and a cold start of vLLM can take.
    serving.knative.dev/progress-deadline: 45m
spec:
  predictor:
    # The most seconds for one request. The default cuts off long answers under load.
    timeout: 600
    # After SIGTERM, requests have two minutes to finish.
    terminationGracePeriodSeconds: 130
    containers:
      - name: kserve-container
        image: FILL-IN your vLLM image, by its digest
        # On loopback, so that nothing outside the pod can read a trace.
        command: [vllm, serve, /mnt/models, --host, 127.0.0.1, --port, "8001"]
        env:
          # KServe first downloads it to /mnt/models, which both containers get.
          - name: STORAGE_URI
            # Without the last slash it is a prefix, and sure/70 would be downloaded too.
            value: FILL-IN such as s3://models/sure/7/
        # It must outlive the requests that the proxy is finishing.
        lifecycle:
          preStop:
            exec: {command: [sleep, "120"]}
        # KServe's own probe could not reach loopback.
        readinessProbe:
          exec: {command: [python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8001/health')"]}
          timeoutSeconds: 5
        resources:
          requests: {cpu: "4", memory: 48Gi, nvidia.com/gpu: "1"}
          limits: {cpu: "4", memory: 48Gi, nvidia.com/gpu: "1"}
        volumeMounts:
          - {name: shm, mountPath: /dev/shm}
      # Only this container has a port, so all traffic comes to it.
      - name: transformer-container
        image: FILL-IN the skinny image of sure-pipeline, by its digest
        command: [sure, serve, /mnt/models, --host, 0.0.0.0, --port, "8080", --max-queue, "256"]
        args:
          - --upstream=http://127.0.0.1:8001/v1
          - --upstream-wait=1800
          # The stored answers come from the registry, as does any rollback. Add its credentials under `env`.
          - --set=registry.uri=FILL-IN your MLflow server
          # The pod stops unless the export is whole and signed with this key.
          - --set=registry.public_key=/keys/signing.pub
        env:
          # Clients send it as a bearer token. If a gateway checks every request, pass --trust-gateway instead.
          - name: SURE_API_KEY
            valueFrom:
              secretKeyRef: {name: sure-api-key, key: key}
        ports:
          - containerPort: 8080
            protocol: TCP
        # It fails while vLLM is down or gives other answers, and once the version is withdrawn.
        readinessProbe:
          httpGet: {path: /health, port: 8080}
        resources:
          requests: {cpu: "2", memory: 3Gi}
          limits: {cpu: "2", memory: 3Gi}
        volumeMounts:
          - {name: keys, mountPath: /keys, readOnly: true}
    volumes:
      - name: keys
        configMap: {name: sure-public-key}
      - name: shm
        emptyDir: {medium: Memory}

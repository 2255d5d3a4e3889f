# A cluster on the Dask operator (kubernetes.dask.org). docs/clusters.md has the commands.
# Build deploy/Dockerfile, push it to your registry, and put its name in both `image` fields.
# The secret `coloc-s3` holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: coloc
spec:
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: scheduler
          image: coloc_dist
          imagePullPolicy: IfNotPresent
          args: [dask, scheduler]
          envFrom: [{secretRef: {name: coloc-s3}}]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: "1", memory: 2Gi}
    service:
      type: ClusterIP  # a scheduler runs any code that is sent to it
      selector:
        dask.org/cluster-name: coloc
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 16
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: coloc_dist
          imagePullPolicy: IfNotPresent
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 2GiB]
          envFrom: [{secretRef: {name: coloc-s3}}]
          resources:
            requests: {cpu: "1", memory: 2560Mi}
            limits: {memory: 2560Mi}

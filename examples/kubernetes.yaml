# A fleet of two workers for a KCL processor. docs/containers.md explains the choices.
#
# The image is yours: it has `tailrace` on its path, the processor, and an app.properties in its working folder.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: billing
  annotations:
    # `tailrace doctor orders --app billing --policy` prints what the role needs.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/billing
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      serviceAccountName: billing
      # Longer than a stop can take, so that each shard is checkpointed and handed on.
      terminationGracePeriodSeconds: 45
      # Kubernetes would otherwise add variables for each service, which could pass for settings.
      enableServiceLinks: false
      containers:
        - name: worker
          image: billing:1.0
          command: [tailrace, multilang, app.properties, --listen, "0.0.0.0:9464"]
          env:
            - {name: AWS_REGION, value: us-east-1}
            - {name: TAILRACE_STREAM_NAME, value: orders}
            - {name: TAILRACE_APPLICATION_NAME, value: billing}
            - {name: TAILRACE_RETRIEVAL_MODE, value: POLLING}
            - {name: TAILRACE_METRICS_LEVEL, value: NONE}  # Prometheus takes the place of CloudWatch.
            - {name: TAILRACE_LOG_FORMAT, value: json}
            # To have poison records saved and skipped with nobody on call:
            # - {name: TAILRACE_DEAD_LETTERS, value: "s3://BUCKET/billing"}
            - name: TAILRACE_WORKER_IDENTIFIER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          resources:
            # For memoryBudgetMiB, the worker itself, and a processor for each shard that it may hold.
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 10001
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: billing
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: billing}

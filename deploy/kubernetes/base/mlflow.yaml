apiVersion: v1
kind: ServiceAccount
metadata:
  name: mlflow
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {posetune/role: mlflow}
  ports:
    - {name: http, port: 5000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  replicas: 1
  # Two versions must not use one database's schema at once.
  strategy: {type: Recreate}
  selector:
    matchLabels: {posetune/role: mlflow}
  template:
    metadata:
      labels: {posetune/role: mlflow}
    spec:
      serviceAccountName: mlflow
      # Kubernetes would set MLFLOW_PORT to the Service's URL, and MLflow reads that variable.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: posetune
          command: [mlflow, server]
          args:
            - --app-name=basic-auth
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --backend-store-uri=postgresql://mlflow@postgres:5432/mlflow
            - --artifacts-destination=$(ARTIFACTS)
            # Any other name gets 403, while /health stays 200. localhost is a port-forward.
            - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
          envFrom:
            - secretRef: {name: s3}
          env:
            - name: ARTIFACTS
              valueFrom:
                configMapKeyRef: {name: storage, key: artifacts}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: postgres, key: password}
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /etc/mlflow/mlflow-auth.ini}
            - name: MLFLOW_AUTH_ADMIN_USERNAME
              valueFrom:
                secretKeyRef: {name: mlflow, key: username}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: mlflow, key: password}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: mlflow, key: signing-key}
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            # Job workers take 2 GB, for features that a study does not use.
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          ports:
            - {name: http, containerPort: 5000}
          startupProbe:
            httpGet: &health {path: /health, port: 5000}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe: {httpGet: *health, timeoutSeconds: 5}
          livenessProbe: {httpGet: *health, timeoutSeconds: 10, failureThreshold: 6}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: auth, mountPath: /etc/mlflow, readOnly: true}
      volumes:
        - name: auth
          configMap: {name: mlflow-auth}

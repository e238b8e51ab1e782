# Runs the agent inside its cluster. Put your image's name below. The Secret tutti-agent must have the agent's file,
# as agent.toml, and its key.
apiVersion: v1
kind: Service
metadata:
  name: tutti-agent
  namespace: tutti
spec:
  selector: {app.kubernetes.io/name: tutti-agent}
  ports:
    - {name: pods, port: 7472}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tutti-agent
  namespace: tutti
spec:
  replicas: 1
  serviceName: tutti-agent
  selector:
    matchLabels: {app.kubernetes.io/name: tutti-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tutti-agent}
    spec:
      serviceAccountName: tutti-agent
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # An agent refuses a key that its group can read, and a Secret's files always belong to root.
      initContainers:
        - name: settings
          image: &image registry.example.org/tutti:VERSION
          command: [sh, -c, 'umask 077; for file in /secret/*; do while IFS= read -r line || [ "$line" ];
            do printf "%s\n" "$line"; done <"$file" >"/etc/tutti/${file##*/}"; done']
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: settings, mountPath: /etc/tutti}
      containers:
        - name: agent
          image: *image
          args: [--config, /etc/tutti/agent.toml]
          ports:
            - {name: pods, containerPort: 7472}
          resources:
            requests: {cpu: 200m, memory: 512Mi}
          securityContext: *confined
          volumeMounts:
            - {name: settings, mountPath: /etc/tutti, readOnly: true}
            - {name: state, mountPath: /var/lib/tutti}
      volumes:
        - name: secret
          secret: {secretName: tutti-agent}
        - name: settings
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}

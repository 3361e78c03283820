image:
  repository: tarn # Build deploy/Dockerfile, and push it to a registry of your own.
  tag: "" # By default the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# With endpoints the release is a cluster, and needs remote.data.dir among the settings below.
# Without, it is a single node.
etcd:
  endpoints: []
# Nodes that own buckets. By default 3 in a cluster.
replicas: null
# Nodes that only tier. While there is one, the others leave tiering to them.
tieringWorkers: 0

# Every listener, and HTTP, needs the login of the user admin, unless the settings below have a
# security.protocol.map of their own. The password is made at the first install, and is kept in the
# Secret RELEASE-login.
login:
  enabled: true
  existingSecret: "" # A Secret with the key `password`, for tools that render the chart offline.

# Any key of docs/configuration.md. A value may hold ${VARIABLE}, from extraEnv or envFrom.
configurationOverrides: {}
extraEnv: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

# Values that were written for Fluss. Their paths under /tmp move to the volume. One process plays
# both of its roles, so every pod gets the environment of both. The keys above win.
fluss:
  configurationOverrides: {}
  coordinator:
    extraEnv: []
    envFrom: []
  tablet:
    extraEnv: []
    envFrom: []

# A single node's only copy of its newest rows. In a cluster it is a cache.
storage:
  size: 20Gi
  className: ""
# A node keeps within three quarters of `limits.memory`. Without that, it sizes itself by the machine.
resources:
  requests:
    cpu: "1"
    memory: 2Gi
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
clusterDomain: cluster.local

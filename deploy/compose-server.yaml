# The settings of each node of compose.yaml.
data.dir: /var/lib/tarn/data
bind.listeners: INSIDE://0.0.0.0:9123,HOST://0.0.0.0:9122
advertised.listeners: INSIDE://${NODE}:9123,HOST://127.0.0.1:${HOST_PORT}
http.listener: 0.0.0.0:9124
cluster.etcd.endpoints: http://etcd:2379
remote.data.dir: s3://tarn/cluster
s3.endpoint: http://minio:9000
s3.path.style.access: true
s3.access.key: ${MINIO_ROOT_USER}
s3.secret.key: ${MINIO_ROOT_PASSWORD}

# Three nodes, one etcd and one MinIO, for a trial on one machine:
#   docker compose -f deploy/compose.yaml up --build
#   docker compose -f deploy/compose.yaml exec tarn-1 tarn cluster status
# Clients on the host connect to 127.0.0.1:19121.
name: tarn

x-node: &node
  image: tarn
  depends_on:
    etcd: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}
  volumes: ["./compose-server.yaml:/etc/tarn/server.yaml:ro"]
  command: [serve, --config, /etc/tarn/server.yaml]
  restart: on-failure
  stop_grace_period: 60s

x-keys: &keys
  MINIO_ROOT_USER: ${MINIO_ROOT_USER:-tarn}
  MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:-only-for-a-trial}

services:
  etcd:
    build:
      dockerfile_inline: |
        FROM debian:12-slim
        RUN apt-get update && apt-get install --yes --no-install-recommends etcd-server etcd-client
    entrypoint: [etcd]
    command:
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    healthcheck: {test: [CMD, etcdctl, endpoint, health], interval: 2s, retries: 30}
    volumes: ["etcd:/data"]
  bucket:
    image: &minio ${MINIO_IMAGE:-minio/minio}
    entrypoint: [mkdir, -p, /data/tarn]
    volumes: ["minio:/data"]
  minio:
    image: *minio
    depends_on:
      bucket: {condition: service_completed_successfully}
    command: [server, /data]
    environment: *keys
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]
  tarn-1:
    <<: *node
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment: {<<: *keys, NODE: tarn-1, HOST_PORT: "19121"}
    ports: ["127.0.0.1:19121:9122", "127.0.0.1:9124:9124"]
  tarn-2:
    <<: *node
    pull_policy: never
    environment: {<<: *keys, NODE: tarn-2, HOST_PORT: "19122"}
    ports: ["127.0.0.1:19122:9122"]
  tarn-3:
    <<: *node
    pull_policy: never
    environment: {<<: *keys, NODE: tarn-3, HOST_PORT: "19123"}
    ports: ["127.0.0.1:19123:9122"]

volumes:
  etcd: {}
  minio: {}

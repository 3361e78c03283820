# From the top of the checkout: docker build -f deploy/Dockerfile -t tarn:0.1.0 .
FROM debian:12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache/tarn ./dev package \
    && mkdir /opt/tarn \
    && tar -xzf build/tarn-*-linux-x86_64.tar.gz -C /opt/tarn --strip-components 1

FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 tarn \
    && useradd --uid 10001 --gid 10001 --create-home --home-dir /var/lib/tarn tarn \
    && ln -s /opt/tarn/bin/tarn /usr/local/bin/tarn
COPY --from=build /opt/tarn /opt/tarn
USER 10001:10001
WORKDIR /var/lib/tarn
VOLUME /var/lib/tarn
EXPOSE 9123 9124
ENTRYPOINT ["tarn"]
# A single node. Clients outside the container also need -D advertised.listeners=CLIENT://HOST:PORT.
CMD ["serve", "--data-dir", "/var/lib/tarn/data", \
     "-D", "bind.listeners=CLIENT://0.0.0.0:9123", "-D", "http.listener=0.0.0.0:9124"]

# docker build -f packaging/Dockerfile -t flametap .
FROM debian:12-slim AS build
COPY . /src
WORKDIR /src
RUN scripts/setup build && make -j"$(nproc)" install DESTDIR=/out && strip /out/usr/local/bin/flametap

FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libcurl4 \
        libelf1 libhiredis0.14 libjansson4 liblz4-1 libprotobuf-c1 libssl3 libwebsockets17 zlib1g \
    && rm -rf /var/lib/apt/lists
COPY --from=build /out/usr/local/bin/flametap /usr/local/bin/
USER 65534
ENTRYPOINT ["flametap"]

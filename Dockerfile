# Both images need the same glibc, or BASE_IMAGE a newer one. See docs/deploy.md.
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION=
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    scripts/build /out/wirelatch "$VERSION" && scripts/licences > /out/THIRD-PARTY

FROM ${BASE_IMAGE}
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN groupadd --gid 65532 wirelatch && \
    useradd --uid 65532 --gid 65532 --no-log-init --home-dir /var/lib/wirelatch --shell /usr/sbin/nologin wirelatch && \
    install -d -o 65532 -g 65532 -m 0700 /var/lib/wirelatch && \
    install -d -o 65532 -g 65532 -m 0755 /etc/wirelatch-agent
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/LICENSE /out/THIRD-PARTY /usr/share/doc/wirelatch/
COPY --from=build /out/wirelatch /usr/bin/wirelatch
LABEL org.opencontainers.image.title="Wirelatch" org.opencontainers.image.licenses="Apache-2.0"
ENV WIRELATCH_CONFIG=/etc/wirelatch
USER 65532:65532
EXPOSE 6432 6480 6488 6489
ENTRYPOINT ["wirelatch"]
CMD ["serve"]

# docker build --build-arg VERSION="$(git describe --tags --always)" -t paddock .
# docker run -p 127.0.0.1:2181:2181 -p 127.0.0.1:8080:8080 -v paddock:/data paddock
#
# For an ensemble, mount a zoo.cfg and the secret, and run: serve --config FILE

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN mkdir -p /image/data && CGO_ENABLED=0 go build -trimpath \
    -ldflags "-s -w -X github.com/paddock-zk/paddock/internal/version.release=$VERSION" -o /image/bin/ ./cmd/paddock

FROM scratch
COPY --from=build /image/bin /usr/local/bin
COPY --from=build --chown=65532:65532 /image/data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 2181 8080
ENTRYPOINT ["/usr/local/bin/paddock"]
CMD ["serve", "--data-dir", "/data", "--addr", ":2181", "--http-addr", ":8080"]

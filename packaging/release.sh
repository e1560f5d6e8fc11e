#!/bin/sh
# Builds release archives of static binaries in dist/release, with their checksums.
#
#   packaging/release.sh [OS/ARCH...]
#
# With no arguments it builds every target. The version is $VERSION, else what
# git calls this commit: its tag, if it has one.
set -eu
cd "$(dirname "$0")/.."

[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
version=${VERSION:-$(git describe --tags --always --dirty)}
out=dist/release
rm -rf "$out"

for target; do
  export GOOS="${target%/*}" GOARCH="${target#*/}" CGO_ENABLED=0
  name=paddock-$version-$GOOS-$GOARCH
  mkdir -p "$out/$name"
  go build -trimpath -ldflags "-s -w -X github.com/paddock-zk/paddock/internal/version.release=$version" \
    -o "$out/$name/" ./cmd/paddock ./examples/tour
  find . -maxdepth 1 \( -name '*.md' -o -name docs \) -exec cp -R {} "$out/$name" \;
  [ "$GOOS" != linux ] || cp packaging/paddock.service "$out/$name"
  tar -C "$out" -czf "$out/$name.tar.gz" "$name"
  rm -r "${out:?}/$name"
done

cd "$out"
sha256sum -- *.tar.gz | tee SHA256SUMS

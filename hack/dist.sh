#!/bin/sh
# Usage: hack/dist.sh DIRECTORY VERSION OS/ARCH...
# Packs release archives of binaries that `make` has left at DIRECTORY/OS/ARCH/motley, and lists their checksums.
set -eu

directory=$1 version=$2
shift 2

rm -f "$directory"/motley_*.tar.gz
for platform; do
	cp LICENSE "$directory/$platform/"
	tar -czf "$directory/motley_${version}_${platform%/*}_${platform#*/}.tar.gz" -C "$directory/$platform" motley LICENSE
done

cd "$directory"
if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi
$sum motley_*.tar.gz >SHA256SUMS

#!/bin/sh
# Usage: hack/image.sh layout DIRECTORY [PREFIX] | load CONTAINER_TOOL
# Builds the image without a container engine, and writes it as an OCI layout or loads it into an engine.
# With PREFIX it also writes PREFIX.digest, and an SBOM for each platform as PREFIX_ARCH.spdx.json.
# The Makefile sets VERSION, REGISTRY, IMAGE, IMAGE_PLATFORMS and CA_ROOTS.
set -eu

action=$1 destination=$2 prefix=${3:-}
platforms=$(echo "$IMAGE_PLATFORMS" | tr , ' ')
source=https://$(go list -m)
ko=$(hack/test-tool.sh ko)
crane=$(hack/test-tool.sh crane)

fail() {
	echo "$0: $*" >&2
	exit 1
}

[ -n "$platforms" ] || fail "the image needs a Linux platform, such as linux/amd64"
[ -s "$CA_ROOTS" ] || fail "set CA_ROOTS to a PEM file of root certificates"

work=$(mktemp -d)
trap 'kill $server; rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

# ko and crane read images only from a registry, so one runs on loopback meanwhile.
: >"$work/registry.log"
"$crane" registry serve --address 127.0.0.1:0 >"$work/registry.log" 2>&1 &
server=$!
until port=$(sed -n 's/.*serving on port \([0-9]*\).*/\1/p' "$work/registry.log") && [ -n "$port" ]; do
	kill -0 $server || fail "the registry did not start: $(cat "$work/registry.log")"
	sleep 0.1
done
registry=127.0.0.1:$port

# That registry needs no login, so the user's credential helpers are not asked for one.
anonymous() { DOCKER_CONFIG=$work "$@"; }

# ko can put the binary only in /ko-app, so /motley is a link.
pack_base() (
	umask 022
	mkdir -p "$work/base/etc/ssl/certs"
	cat LICENSE >"$work/base/LICENSE"
	cat "$CA_ROOTS" >"$work/base/etc/ssl/certs/ca-certificates.crt"
	cd "$work/base"
	ln -s ko-app/motley motley
	TZ=UTC find . -exec touch -h -t 200001010000 {} +
	if tar --version | grep -q GNU; then owner='--owner=0 --group=0'; else owner='--uid=0 --gid=0'; fi
	tar -cf ../base.tar --format=ustar --numeric-owner $owner LICENSE etc motley
)

# syft reads no layout with an index in it, so it gets each platform's image apart.
write_sbom() {
	architecture=$(echo "${platform#*/}" | tr / _)
	anonymous "$crane" pull --format oci "$image" "$work/$architecture"
	SYFT_CHECK_FOR_APP_UPDATE=false "$(hack/test-tool.sh syft)" scan "oci-dir:$work/$architecture" \
		--source-name motley --source-version "$VERSION" --output "spdx-json=${prefix}_$architecture.spdx.json"
}

pack_base
anonymous "$crane" append --oci-empty-base --new_layer "$work/base.tar" --new_tag "$registry/base" >/dev/null
set --
for platform in $platforms; do
	base=$(anonymous "$crane" mutate "$registry/base" --set-platform "$platform")
	built=$(anonymous env KO_DEFAULTBASEIMAGE="$base" KO_DOCKER_REPO="$registry/motley" \
		"$ko" build --bare --sbom none --platform "$platform" ./host/cmd/motley)
	# ko has no setting for the entrypoint or the command, and it notes the base under this run's port.
	image=$(anonymous "$crane" mutate "$built" --entrypoint /motley --cmd serve --user 65532:65532 \
		--annotation org.opencontainers.image.base.name=scratch \
		--label "org.opencontainers.image.version=$VERSION" --label "org.opencontainers.image.source=$source")
	[ -z "$prefix" ] || write_sbom
	set -- "$@" --manifest "$image"
done
index=$(anonymous "$crane" index append "$@" --tag "$registry/motley:index")
[ -z "$prefix" ] || echo "${index#*@}" >"$prefix.digest"

# crane cannot give the image a name of our choice in a layout, so index.json is written here.
write_layout() {
	rm -rf "$1"
	anonymous "$crane" pull --format oci "$index" "$1"
	digest=${index#*@}
	cat >"$1/index.json" <<-JSON
		{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": [{
		  "mediaType": "application/vnd.oci.image.index.v1+json",
		  "digest": "$digest",
		  "size": $(($(wc -c <"$1/blobs/sha256/${digest#*:}"))),
		  "annotations": {"org.opencontainers.image.ref.name": "$VERSION", "io.containerd.image.name": "$IMAGE"}
		}]}
	JSON
	# crane leaves some blobs readable only by their owner.
	chmod -R u=rwX,go=rX "$1"
}

# Every engine reads Docker's archive, but that holds one platform only.
write_archive() {
	if [ "$platform" = "$platforms" ]; then
		format=docker-archive
		anonymous "$crane" mutate "$image" --tag "$IMAGE" --output "$work/image.tar" >/dev/null
	else
		format=oci-archive
		write_layout "$work/layout"
		tar -cf "$work/image.tar" -C "$work/layout" oci-layout index.json blobs
	fi
}

case $action:$destination in
layout:*) write_layout "$destination" ;;
load:*buildah*)
	write_archive
	$destination pull "$format:$work/image.tar"
	;;
load:*)
	write_archive
	$destination load --input "$work/image.tar"
	;;
*) fail "unknown action $action" ;;
esac

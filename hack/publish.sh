#!/bin/sh
# Usage: hack/publish.sh DIST REGISTRY [COSIGN_FLAG]...
# Pushes the image, the chart and the plugins that `make release` left in DIST, and signs each of them and SHA256SUMS.
# It prints what it has pushed, by digest. The Makefile sets VERSION, CHART_VERSION and REGISTRY.
# Only a test pushes to another registry than that variable names.
set -eu

dist=$1 registry=$2
shift 2
crane=$(hack/test-tool.sh crane)
cosign=$(hack/test-tool.sh cosign)
helm=$(hack/test-tool.sh helm)
motley=$dist/$(go env GOHOSTOS)/$(go env GOHOSTARCH)/motley
chart=$dist/motley-$CHART_VERSION.tgz

fail() {
	echo "$0: $*" >&2
	exit 1
}

[ -n "$registry" ] || fail "set REGISTRY to where the release goes, such as ghcr.io/OWNER"
# This line is the last that make release writes.
grep -qsF " motley_${VERSION}_source.spdx.json" "$dist/SHA256SUMS" || fail "$dist has no complete release of $VERSION: run make release"
[ -x "$motley" ] || fail "the plugins are pushed with $motley: add this machine's platform to DIST_PLATFORMS"
(cd "$dist" && shasum -a 256 --check --quiet SHA256SUMS) >&2 || fail "$dist has changed since make release"
grep -qsFf "$dist/motley_${VERSION}_image.digest" "$dist/image/index.json" || fail "$dist/image has changed since make release"
repository=$("$helm" show values "$chart" --jsonpath '{.image.repository}')
case $repository in
"$REGISTRY/motley") ;;
"") echo "$0: the release was built without REGISTRY, so the chart's users must set image.repository" >&2 ;;
*) fail "the chart takes its image from $repository: run make release with REGISTRY=$REGISTRY" ;;
esac

# Signing comes first here, so that a key or an identity that does not work fails before anything is pushed.
"$cosign" sign-blob --yes "$@" --bundle "$dist/SHA256SUMS.sigstore.json" "$dist/SHA256SUMS" >&2

# A tag can move, so a signature is for the digest.
sign() {
	tagged=$1
	shift
	digest=$("$crane" digest "$tagged")
	"$cosign" sign --yes --recursive "$@" "${tagged%:*}@$digest" >&2
	echo "$tagged@$digest"
}

"$crane" push "$dist/image" "$registry/motley:$VERSION" >&2
sign "$registry/motley:$VERSION" "$@"

for module in "$dist"/*.wasm*; do
	name=${module##*/}
	reference=$registry/motley/plugins/${name%%.*}:$VERSION
	"$motley" plugin publish "$module" "$reference" >&2
	sign "$reference" "$@"
done

# The chart goes last, as it names the image. Of these tools only Helm has to be told that loopback has no TLS.
case $registry in 127.0.0.1:* | localhost:*) plain=true ;; *) plain=false ;; esac
"$helm" push --plain-http="$plain" "$chart" "oci://$registry/charts" >&2
sign "$registry/charts/motley:$CHART_VERSION" "$@"

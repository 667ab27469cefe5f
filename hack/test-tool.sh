#!/bin/sh
# Prints the path of each named program that the tests and checks run, and obtains it first if need be:
# from KUBEBUILDER_ASSETS, else from conda-forge, else through Go. What it obtains stays in .cache/tools.
set -eu

kubernetes=1.34.3
helm=3.22.2
setup_envtest=0.25.3
golangci_lint=2.12.2
moto=5.1.22
actionlint=1.7.12
cosign=3.0.4
crane=0.21.6
goreleaser=2.11.2
govulncheck=1.11.0
ko=0.18.1
syft=1.44.0

tools=$(cd "$(dirname "$0")/.." && pwd)/.cache/tools

fail() {
	echo "$0: $*" >&2
	exit 1
}

# Each from_* function fills the directory $1/bin.

conda_forge() {
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

from_conda() {
	conda_forge "$1" "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd kubernetes-helm
}

from_lint_conda() {
	conda_forge "$1" "golangci-lint=$golangci_lint"
}

from_moto_conda() {
	conda_forge "$1" "moto=$moto"
}

from_moto_elsewhere() {
	fail "moto_server comes from conda-forge: install micromamba, or put moto $moto's moto_server in KUBEBUILDER_ASSETS"
}

# conda-forge's Prometheus has no promtool. Debian's package is unpacked with package lists of its own, which needs no root.
from_debian() (
	command -v apt-get >/dev/null || fail "promtool comes from Debian's packages: put Prometheus's own in KUBEBUILDER_ASSETS"
	mkdir -p "$1/bin" "$1/apt/lists/partial" && cd "$1/apt"
	set -- -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)"
	apt-get "$@" update
	# Up to Debian 12 it is part of the server's package.
	apt-get "$@" download promtool 2>/dev/null || apt-get "$@" download prometheus
	dpkg --extract ./*.deb .
	mv usr/bin/promtool ../bin/
	cd .. && rm -r apt
)

# These two are for a program whose conda-forge package has its name.
from_named_conda() {
	conda_forge "$1" "$name=$pinned"
}

from_named_module() {
	GOBIN=$1/bin go install "$package@v$pinned"
}

named() {
	package=$1 pinned=$2
	source=named_module version=$name-$pinned conda="named_conda $name-$pinned"
}

from_lint_module() {
	GOBIN=$1/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint"
}

from_setup_envtest() {
	GOBIN=$1 go install "sigs.k8s.io/controller-runtime/tools/setup-envtest@v$setup_envtest"
	# Not every patch release has an envtest archive.
	assets=$("$1/setup-envtest" use "${kubernetes%.*}.x" --print path)
	ln -s "$assets" "$1/bin"
}

from_helm_module() {
	GOBIN=$1/bin go install "helm.sh/helm/v3/cmd/helm@v$helm"
}

# envtest's archives have no scheduler. Kubernetes' go.mod points at directories that its module
# lacks, so a module of our own names the published version of each.
from_kubernetes_module() (
	mkdir -p "$1" && cd "$1"
	go mod init scheduler
	go mod edit -require "k8s.io/kubernetes@v$kubernetes"
	sed -n "s|^[[:space:]]*\(k8s.io/[^ ]*\) => ./staging/.*|replace \1 => \1 v0.${kubernetes#1.}|p" \
		"$(go list -mod=mod -m -f '{{.GoMod}}' k8s.io/kubernetes)" >>go.mod
	go build -mod=mod -o bin/ k8s.io/kubernetes/cmd/kube-scheduler
)

# Test packages run side by side, so a directory gets its name only once it is complete.
obtain() {
	dir=$tools/$1-$2
	if [ ! -x "$dir/bin/$name" ]; then
		echo "obtaining $name ($1 $2)" >&2
		mkdir -p "$tools"
		work=$(mktemp -d "$dir.XXXXXX")
		trap 'rm -rf "$work"' EXIT
		"from_$1" "$work/root" >&2
		trap - EXIT
		ln -sfn "${work##*/}/root" "$dir"
	fi
	echo "$dir/bin/$name"
}

[ $# -gt 0 ] || fail "name one or more of etcd, kube-apiserver, kubectl, kube-scheduler, helm, golangci-lint, actionlint, cosign, crane, goreleaser, govulncheck, ko, syft, promtool and moto_server"
for name; do
	conda="conda $kubernetes"
	case $name in
	etcd | kube-apiserver | kubectl) source=setup_envtest version=$kubernetes ;;
	kube-scheduler) source=kubernetes_module version=$kubernetes ;;
	helm) source=helm_module version=$helm ;;
	golangci-lint) source=lint_module version=$golangci_lint conda="lint_conda $golangci_lint" ;;
	promtool) source=debian version=promtool conda="debian promtool" ;;
	moto_server) source=moto_elsewhere version=$moto conda="moto_conda $moto" ;;
	actionlint) named github.com/rhysd/actionlint/cmd/actionlint $actionlint ;;
	cosign) named github.com/sigstore/cosign/v3/cmd/cosign $cosign ;;
	crane) named github.com/google/go-containerregistry/cmd/crane $crane ;;
	goreleaser) named github.com/goreleaser/goreleaser/v2 $goreleaser ;;
	govulncheck) named golang.org/x/vuln/cmd/govulncheck $govulncheck && conda="$source $version" ;;
	ko) named github.com/google/ko $ko ;;
	syft) named github.com/anchore/syft/cmd/syft $syft ;;
	*) fail "unknown program $name" ;;
	esac

	if [ -n "${KUBEBUILDER_ASSETS:-}" ] && [ -x "$KUBEBUILDER_ASSETS/$name" ]; then
		echo "$KUBEBUILDER_ASSETS/$name"
	elif [ -n "${KUBEBUILDER_ASSETS:-}" ] && [ $source = setup_envtest ]; then
		fail "KUBEBUILDER_ASSETS is $KUBEBUILDER_ASSETS, which has no $name"
	elif command -v micromamba >/dev/null; then
		obtain $conda
	else
		obtain $source "$version"
	fi
done

# The stages that build the machine's files and images. The first two keep their results for later runs.

# --foreign only downloads and unpacks, so nothing is mounted and no package starts a service.
stage_rootfs() {
	[ ! -e vmlinuz ] || return 0
	rm -rf rootfs
	fakeroot debootstrap --foreign --variant=minbase \
		--include=containerd,runc,containernetworking-plugins,busybox-static,iproute2,kmod,procps bookworm rootfs >logs/debootstrap.log
	# In a container, debootstrap leaves proc as a link to /proc.
	rm -rf rootfs/{proc,dev}
	mkdir rootfs/{proc,dev}
	local kernel package
	kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ {print $2}')
	(cd rootfs/var/cache/apt/archives && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" "$kernel")
	for package in rootfs/var/cache/apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C rootfs
	done
	rm -rf rootfs/var/cache/apt rootfs/usr/share/{doc,locale,man}
	# Whoever runs this owns the files, and the machine's `mount` must not run as that user.
	chmod -R ug-s rootfs
	depmod -b rootfs "${kernel#linux-image-}"
	cp rootfs/boot/vmlinuz-* vmlinuz
}

# The first release's chart and program. Its bundled plugins are left out, since that release would spend minutes compiling them in each pod.
stage_first() {
	[ ! -e first/image/motley ] || return 0
	mkdir -p first/image
	git -C "$root" archive $first_release | tar -x -C first
	go -C first build -buildvcs=false -ldflags '-s -w' -o image/motley ./host/cmd/motley
}

# pack_image writes an image of one layer, as `docker save` would.
pack_image() { # NAME:TAG FOLDER CONFIG
	tar -C "$2" --owner=0 --group=0 --numeric-owner --mode=a+rX -cf build/layer.tar .
	jq -n --argjson config "$3" --arg layer "sha256:$(sha256sum <build/layer.tar | cut -c-64)" \
		'{architecture: "amd64", os: "linux", config: $config, rootfs: {type: "layers", diff_ids: [$layer]}}' >build/config.json
	jq -n --arg name "local.invalid/$1" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >build/manifest.json
	tar -C build -cf "rootfs/images/${1%:*}.tar" manifest.json config.json layer.tar
}

stage_images() {
	[ -x "${CLUSTER_AUTOSCALER:-}" ] || fail "CLUSTER_AUTOSCALER must be the absolute path of a Cluster Autoscaler binary"
	[ -e "$layout/index.json" ] || fail "$layout holds no image: run make image-layout, or make release"
	rm -rf build rootfs/images
	mkdir -p rootfs/images build/{pause,autoscaler}
	jq '.manifests[0].annotations = {"io.containerd.image.name": "local.invalid/motley:released"}' "$layout/index.json" >build/index.json
	tar -cf rootfs/images/released.tar -C "$work/build" index.json -C "$layout" oci-layout blobs
	pack_image motley:first first/image '{"User": "65532:65532", "Entrypoint": ["/motley"]}'
	cp rootfs/bin/busybox build/pause/
	pack_image pause:local build/pause '{"User": "65535:65535", "Entrypoint": ["/busybox", "sleep", "1000000"]}'
	cp "$CLUSTER_AUTOSCALER" build/autoscaler/cluster-autoscaler
	# The first release's chart cannot give Cluster Autoscaler a variable, so the image does.
	pack_image autoscaler:local build/autoscaler '{"Env": ["AWS_EC2_METADATA_DISABLED=true"]}'
	go -C "$root" build -o "$work/build/" ./host/cmd/motley ./hack/vm/cloud
	build/cloud -plugin >build/acme.wasm
}

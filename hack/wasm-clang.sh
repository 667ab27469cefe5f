#!/bin/sh
# Prints a folder that holds clang and wasm-ld, for the C example: the machine's own, else conda-forge's, kept in .cache/tools.
set -eu

llvm=19

if command -v clang >/dev/null && command -v wasm-ld >/dev/null && clang --print-targets | grep -q wasm32; then
	dirname "$(command -v clang)"
	exit
fi

dir=$(cd "$(dirname "$0")/.." && pwd)/.cache/tools/llvm-$llvm
if [ ! -x "$dir/bin/clang" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "$0: install clang and lld, or micromamba" >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "clang-$llvm" "lld=$llvm" >&2
	# The package that has the plain name would bring a C library and binutils, which a module has no use for.
	ln -sf "clang-$llvm" "$dir/bin/clang"
fi
echo "$dir/bin"

#!/bin/sh
# Makes this directory again from Debian's kernel packages (see README.md).
#
#   testdata/btf/make.sh DIR     DIR holds the .deb files
#
# Needs dpkg-deb, llvm-objcopy, python3, xz and zstd.
set -eu
packages=$(realpath "$1")
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Every module that defines a struct of rdma_vt.h or ib_pma.h.
modules="bnxt_re hfi1 ib_qib mlx4_ib mlx5_ib ocrdma rdma_rxe rdmavt"

for release in ${RELEASES:-5.10.0-32-amd64 6.1.0-50-amd64 6.12.107+deb13-amd64 6.12.107+deb13-rt-amd64 \
	6.12.107+deb13-s390x 6.18.15+deb13-amd64 7.3.8+deb13-amd64}; do
	tree=$work/$release
	for package in "$packages"/linux-*-"$release"_*.deb; do
		dpkg-deb -x "$package" "$tree"
	done
	rm -rf "$release" && mkdir "$release"
	python3 extract.py "$(find "$tree" -type f -name 'vmlinuz*')" >"$work/btf"
	zstd -q -19 "$work/btf" -o "$release/vmlinux.zst"
	for module in $modules; do
		file=$(find "$tree" -name "$module.ko*")
		[ -n "$file" ] || continue
		xz -dcf "$file" >"$work/ko"
		# Before 5.11 modules have no BTF.
		llvm-objcopy --dump-section .BTF="$work/btf" "$work/ko" /dev/null 2>/dev/null || continue
		zstd -q -19 "$work/btf" -o "$release/$module.zst"
	done
done

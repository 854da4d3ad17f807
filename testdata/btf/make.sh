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

# Prints the BTF inside a boot image, found by its header.
vmlinux_btf() {
	python3 - "$1" <<'PYTHON'
import re, struct, subprocess, sys
image = open(sys.argv[1], "rb").read()
def unpacked():
    yield image
    for magic, tool in (b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"\x1f\x8b\x08", "gzip"):
        for found in re.finditer(re.escape(magic), image):
            yield subprocess.run([tool, "-dc"], input=image[found.start():], capture_output=True).stdout
for kernel in unpacked():
    for order in "<>":
        for found in re.finditer(struct.pack(order + "HBB", 0xEB9F, 1, 0), kernel):
            header, types_at, types, strings_at, strings = struct.unpack_from(order + "5I", kernel, found.end())
            if header in (24, 32) and types_at == 0 and types > 500_000 and 0 <= strings_at - types < 1000:
                sys.stdout.buffer.write(kernel[found.start():][:header + strings_at + strings])
                sys.exit()
sys.exit("no BTF in " + sys.argv[1])
PYTHON
}

for release in ${RELEASES:-5.10.0-32-amd64 6.1.0-50-amd64 6.12.107+deb13-amd64 6.12.107+deb13-rt-amd64 \
	6.12.107+deb13-s390x 6.18.15+deb13-amd64 7.3.8+deb13-amd64}; do
	tree=$work/$release
	for package in "$packages"/linux-*-"$release"_*.deb; do
		dpkg-deb -x "$package" "$tree"
	done
	rm -rf "$release" && mkdir "$release"
	vmlinux_btf "$(find "$tree" -type f -name 'vmlinuz*')" >"$work/btf"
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

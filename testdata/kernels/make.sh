#!/bin/sh
# Makes the tiny kernels and modules of this directory again, with clang, lld,
# pahole and Linux's own scripts/kallsyms.c. They are linked as kernels are, but
# cannot boot. Beside each kernel is what nm lists for it.
#
# usage: make.sh LINUX_5_10_SOURCE
set -eu
linux=$(realpath "$1")
cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -r "$tmp"' EXIT
: "${CLANG:=clang-14}" "${LLD:=ld.lld-14}"
cc -o "$tmp/kallsyms" "$linux/scripts/kallsyms.c"
mkdir "$tmp/asm"

compile() { "$CLANG" --target="$target" -O1 -fdebug-compilation-dir=. -fno-addrsig -I"$tmp" -c "$@"; }

# kernel NAME TARGET BITS BASE ENTRY_PREFIX CFLAGS LDFLAGS KALLSYMS_FLAGS
kernel() {
	target=$2
	echo "#define BITS_PER_LONG $3" | tee "$tmp/asm/types.h" >"$tmp/asm/bitsperlong.h"
	compile -g -DENTRY="\"$5\"" $6 -o "$tmp/kernel.o" kernel.c
	link="$LLD -T kernel.lds --defsym BASE=$4 -e _stext -z max-page-size=4096 $7 -o $tmp/vmlinux $tmp/kernel.o"
	$link
	pahole --btf_encode_detached="$tmp/btf" "$tmp/vmlinux"
	printf '.section .BTF,"a"\n.incbin "%s"\n' "$tmp/btf" >"$tmp/btf.S"
	compile -o "$tmp/btf.o" "$tmp/btf.S"
	$link "$tmp/btf.o"
	for _ in 1 2; do
		llvm-nm -n "$tmp/vmlinux" | grep -v ' [AU] \| [$]\|kallsyms_' >"$1.map"
		"$tmp/kallsyms" $8 <"$1.map" >"$tmp/kallsyms.S"
		compile -o "$tmp/kallsyms.o" "$tmp/kallsyms.S"
		$link "$tmp/btf.o" "$tmp/kallsyms.o"
	done
	case $1 in
	x86_64* | i686) llvm-strip -o "$1" "$tmp/vmlinux" ;;
	*) llvm-objcopy -O binary "$tmp/vmlinux" "$1" ;;
	esac
	chmod 644 "$1"
	xz -f "$1" "$1.map"
}

sites=-fpatchable-function-entry=5
kernel x86_64 x86_64-linux 64 0xffffffff81000000 __x64_sys_ "$sites -fno-pic -mcmodel=kernel" "" "--all-symbols --base-relative --absolute-percpu"
kernel x86_64-text x86_64-linux 64 0xffffffff81000000 __x64_sys_ "$sites -fno-pic -mcmodel=kernel -DOLD" "" "--base-relative"
kernel i686 i686-linux 32 0xc1000000 __ia32_sys_ "$sites -fno-pic -DOLD" "" "--all-symbols"
kernel arm64 aarch64-linux 64 0xffff800080000000 __arm64_sys_ "-fpatchable-function-entry=4,2 -fpie" "-pie -z notext" "--all-symbols --base-relative"
kernel arm64be aarch64_be-linux 64 0xffff800080000000 __arm64_sys_ "-fpatchable-function-entry=2 -fno-pic" "" "--all-symbols --base-relative"

# module NAME TARGET CFLAGS
module() {
	target=$2
	compile -fno-pic $3 -o "$1.ko" module.c
	xz -f "$1.ko"
}
module x86_64 x86_64-linux "$sites -g"
module i686 i686-linux "$sites -DOLD"
module arm64 aarch64-linux -fpatchable-function-entry=4,2
module arm64be aarch64_be-linux -fpatchable-function-entry=2

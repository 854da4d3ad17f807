#!/bin/sh
# Boots an x86-64 kernel in QEMU, with no network, and prints its rows of booted.tsv.
# The guest's console goes to stderr. It needs libbpf 1.5 or later, found through
# CFLAGS and LDFLAGS if it is not the system's. A newer libelf also wants -lzstd there.
#
# usage: run.sh VMLINUZ CONFIG [OBJECT...]
set -eu
image=$1 config=$2
shift 2
root=$(mktemp -d)
trap 'rm -r "$root"' EXIT

mkdir "$root/proc" "$root/sys" "$root/boot" "$root/objects"
cp "$config" "$root/boot/"
cp "$@" "$root/objects/"
# shellcheck disable=SC2086
cc -static ${CFLAGS-} "$(dirname "$0")/init.c" -lbpf -lelf -lz ${LDFLAGS-} -o "$root/init"
(cd "$root" && find init proc sys boot objects | cpio --quiet -o -H newc >initrd)

qemu-system-x86_64 -accel tcg -m 768 -nic none -nographic -no-reboot \
	-kernel "$image" -initrd "$root/initrd" -append 'console=ttyS0 quiet panic=-1' </dev/null >"$root/console"
cat "$root/console" >&2
tr -d '\r' <"$root/console" | sed -n 's/^RESULT\t//p'

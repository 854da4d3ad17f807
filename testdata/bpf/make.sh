#!/bin/sh
# Compiles the fixtures, or those that are named. It needs clang-14, clang-19, llvm-strip and libbpf-dev.
set -eu
cd "$(dirname "$0")"

compile() {
	compiler=$1 name=$2 output=$3
	shift 3
	"$compiler" -O2 -Wall -Wno-unused-value -Werror -fdebug-compilation-dir=. \
		-idirafter "/usr/include/$(uname -m)-linux-gnu" "$@" -c "$name.bpf.c" -o "$output.bpf.o"
	llvm-strip -g "$output.bpf.o"
}

[ $# -gt 0 ] || set -- *.bpf.c
for source in "$@"; do
	name=${source%.bpf.c}
	case $name in
	isa) compile clang-19 isa isa -g -target bpfel -mcpu=v4 ;;
	unoptimised) compile clang-19 unoptimised unoptimised -g -target bpfel -O0 ;;
	legacy) compile clang-19 legacy legacy -target bpfel ;;
	rdma) compile clang-19 rdma rdma -g -target bpfel -mcpu=v1 ;;
	*) compile clang-19 "$name" "$name" -g -target bpfel -mcpu=v3 -D__TARGET_ARCH_x86 ;;
	esac
	case $name in
	rdma | misread) compile clang-19 "$name" "$name-big" -g -target bpfeb -mcpu=v3 ;;
	esac
	# An older compiler lays the same code out otherwise.
	case $name in
	context | core | misread) compile clang-14 "$name" "$name-clang14" -g -target bpfel -D__TARGET_ARCH_x86 ;;
	esac
done

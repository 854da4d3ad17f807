#!/bin/sh
# Compiles the fixtures. It needs clang-14, clang-19, llvm-strip and libbpf-dev.
set -eu
cd "$(dirname "$0")"

compile() {
	compiler=$1 name=$2 output=$3
	shift 3
	"$compiler" -O2 -Wall -Wno-unused-value -Werror -fdebug-compilation-dir=. \
		-idirafter "/usr/include/$(uname -m)-linux-gnu" "$@" -c "$name.bpf.c" -o "$output.bpf.o"
	llvm-strip -g "$output.bpf.o"
}

for name in attach bits callbacks context core guards ksym maps misread offers ops pointers refused strong timer weak; do
	compile clang-19 $name $name -g -target bpfel -mcpu=v3 -D__TARGET_ARCH_x86
done
compile clang-19 isa isa -g -target bpfel -mcpu=v4
compile clang-19 unoptimised unoptimised -g -target bpfel -O0
compile clang-19 legacy legacy -target bpfel
compile clang-19 rdma rdma -g -target bpfel -mcpu=v1
compile clang-19 rdma rdma-big -g -target bpfeb -mcpu=v3
compile clang-19 misread misread-big -g -target bpfeb -mcpu=v3

# An older compiler lays the same code out otherwise.
for name in context core misread; do
	compile clang-14 $name $name-clang14 -g -target bpfel -D__TARGET_ARCH_x86
done

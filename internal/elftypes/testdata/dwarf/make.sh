#!/bin/sh
# Compiles the files in this directory. Each of both/* gets a .BTF section from
# pahole, which is what the tests expect of its DWARF.
set -eu
cd "$(dirname "$0")"
clang=${CLANG:-clang}
flags="-O1 -g -fno-asynchronous-unwind-tables -fdebug-prefix-map=$PWD=."
mkdir -p both

for version in 2 4 5; do
	gcc $flags -gdwarf-$version -c kernel.c -o both/gcc-dwarf$version.o
done
gcc $flags -m32 -c kernel.c -o both/gcc-i386.o
for target in x86_64:5 aarch64:5 armv7:4 powerpc64le:4 riscv64:5 s390x:2 s390x:5; do
	$clang $flags --target="${target%:*}-linux-gnu" -gdwarf-"${target#*:}" -c kernel.c -o "both/clang-${target%:*}-dwarf${target#*:}.o"
done
link="-nostdlib -static -no-pie -Wl,-e,idle,-n,--build-id=none,--no-warn-rwx-segments"
gcc $flags $link -fno-inline kernel.c second.c -o linked
gcc $flags $link -fno-inline -flto -w -Wl,-u,visit kernel.c second.c -o lto
for file in both/*; do
	LLVM_OBJCOPY=${LLVM_OBJCOPY:-llvm-objcopy} pahole -J --btf_gen_floats "$file"
done
gcc $flags -c module.c -o module.o
objcopy --compress-debug-sections=zlib both/gcc-dwarf5.o both/zlib.o
objcopy --compress-debug-sections=zlib-gnu both/gcc-dwarf5.o both/zlib-gnu.o
objcopy --compress-debug-sections=zstd both/gcc-dwarf5.o both/zstd.o

gcc $flags -g0 -c module.c -o stripped.o
gcc $flags -g1 -c module.c -o g1.o
gcc $flags -gdwarf-4 -fdebug-types-section -c module.c -o type-units4.o
gcc $flags -gdwarf-5 -fdebug-types-section -c module.c -o type-units5.o
gcc $flags -gsplit-dwarf -c module.c -o split.o
rm split.dwo

#!/bin/sh
# Builds driver.c against Debian's linux-headers-6.1.0-50-amd64, with its DWARF and without.
#
#   make.sh [DIRECTORY OF THE HEADERS]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
headers=${1:-/usr/src/linux-headers-6.1.0-50-amd64}
cp "$here/driver.c" "$work"
echo 'obj-m := driver.o' >"$work/Kbuild"
make -s -C "$headers" M="$work" KCFLAGS="-ffile-prefix-map=$work=. -ffile-prefix-map=$(dirname "$headers")=/usr/src" modules
xz -9 <"$work/driver.ko" >"$here/driver.ko.xz"
strip --strip-debug -o "$here/stripped.ko" "$work/driver.ko"

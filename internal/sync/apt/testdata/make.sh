#!/bin/sh
# Makes repo/, a signed apt repository of toy kernels, with gcc, pahole, dpkg-deb,
# apt-ftparchive and gpg. Its secret keys are thrown away.
set -eu
out=$(cd "$(dirname "$0")" && pwd)
tmp=$(mktemp -d)
export GNUPGHOME="$tmp/gnupg" SOURCE_DATE_EPOCH=1700000000
trap 'gpgconf --kill gpg-agent; rm -rf "$tmp"' EXIT
rm -rf "$out/repo"
mkdir -m 700 "$GNUPGHOME"
mkdir -p "$out/repo/pool"
cd "$tmp"

pack() { # name, version
	mkdir "$1/DEBIAN"
	printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: depcheck\nDescription: Test package\n' "$1" "$2" >"$1/DEBIAN/control"
	dpkg-deb --root-owner-group -b "$1" "$out/repo/pool/$1_$2_amd64.deb" >/dev/null
}
cc="gcc -O1 -g -fno-asynchronous-unwind-tables -fdebug-prefix-map=$tmp=."
for patch in 9 10; do
	release=6.1.$patch+toy-amd64
	cat >kernel.c <<C
const char linux_banner[] = "Linux version $release (toy@localhost) (gcc) #1 SMP\n";
struct pt_regs { unsigned long orig_ax; } regs;
struct task_struct { char comm[$patch]; } init_task;
void start_kernel(void) {}
C
	mkdir -p "linux-image-$release/boot"
	image="linux-image-$release/boot/vmlinuz-$release"
	$cc -nostdlib -static -no-pie -Wl,-e,start_kernel,-n,--build-id=none,--no-warn-rwx-segments kernel.c -o "$image"
	pahole -J "$image"
	pack "linux-image-$release" "6.1.$patch-1"
done
cat >toy.c <<C
__attribute__((section(".modinfo"))) const char info[] = "name=toy\0vermagic=$release SMP";
struct toy_device { int port; } device;
C
modules="linux-modules-$release/lib/modules/$release/kernel"
mkdir -p "$modules"
$cc -c toy.c -o "$modules/toy.ko"
pahole -J --btf_base "$image" "$modules/toy.ko"
pack "linux-modules-$release" "6.1.$patch-1"

for key in trusted stranger; do
	gpg -q --batch --passphrase '' --faked-system-time 20240101T000000 --quick-gen-key "depcheck test $key" rsa2048 sign never
done
gpg --export trusted >"$out/trusted.gpg"
gpg --export --armor trusted >"$out/trusted.asc"
sign="gpg -q --batch --faked-system-time 20240102T000000"

cd "$out/repo"
suite() { # name, and further lines for its Release file
	mkdir -p "dists/$1/main/binary-amd64"
	apt-ftparchive packages pool | xz >"dists/$1/main/binary-amd64/Packages.xz"
	printf "Suite: $1\nArchitectures: amd64\nComponents: main\n${2:-}" >"$tmp/Release"
	apt-ftparchive --no-md5 --no-sha1 --no-sha512 release "dists/$1" >>"$tmp/Release"
}
suite stable 'Acquire-By-Hash: yes\n'
$sign -u stranger -u trusted --clearsign -o dists/stable/InRelease "$tmp/Release"
suite detached
cp "$tmp/Release" dists/detached/
$sign -u trusted --armor --detach-sign -o dists/detached/Release.gpg "$tmp/Release"
suite expired 'Valid-Until: Tue, 09 Jan 2024 00:00:00 UTC\n'
$sign -u trusted --clearsign -o dists/expired/InRelease "$tmp/Release"
suite foreign
$sign -u stranger --clearsign -o dists/foreign/InRelease "$tmp/Release"
suite weak
$sign -u trusted --digest-algo SHA1 --detach-sign -o dists/weak/Release.gpg "$tmp/Release"
cp "$tmp/Release" dists/weak/

#!/bin/sh
# Makes mirror/ from the toy kernels of ../apt/testdata, with rpmbuild, rpmsign,
# createrepo_c, dpkg-deb, apt-ftparchive and gpg. Its secret keys are thrown away.
set -eu
out=$(cd "$(dirname "$0")" && pwd)
tmp=$(mktemp -d)
export GNUPGHOME="$tmp/gnupg"
trap 'gpgconf --kill gpg-agent; rm -rf "$tmp"' EXIT
rm -rf "$out/mirror"
mkdir -m 700 "$GNUPGHOME"
cd "$tmp"
for deb in "$out"/../apt/testdata/repo/pool/*.deb; do dpkg-deb -x "$deb" toy; done
for key in trusted stranger; do
	gpg -q --batch --passphrase '' --faked-system-time 20240101T000000 --quick-gen-key "depcheck test $key" rsa2048 sign never
done
gpg --export --armor trusted >"$out/trusted.asc"
past='--faked-system-time 20240102T000000'
sign="gpg -q --batch $past --armor --detach-sign"
image() { echo "boot/vmlinuz-$1+toy-amd64"; }
modules=lib/modules/6.1.10+toy-amd64/kernel
cp "toy/$modules/toy.ko" "toy/$modules/more.ko"

pack_rpm() { # name, version, file, further tags
	printf 'Name: %s\nVersion: %s\nRelease: 1.el9\nSummary: Test package\nLicense: MIT\nAutoReqProv: no\n%s\n' "$1" "$2" "${4:-}" >p.spec
	printf '%%description\nTest package.\n%%install\ninstall -D %s %%{buildroot}/%s\n%%files\n/%s\n' "$tmp/toy/$3" "$3" "$3" >>p.spec
	rpmbuild --quiet -bb p.spec --target x86_64 -D "_topdir $tmp/rpm" -D '_buildhost localhost' -D '__os_install_post %{nil}' \
		-D '_build_id_links none' -D '__gpg_reserved_space 0' -D '_binary_payload w19.zstdio' >/dev/null
}
pack_rpm kernel-core 6.1.9 "$(image 6.1.9)"
pack_rpm kernel-core 6.1.10 "$(image 6.1.10)"
pack_rpm kernel-modules-core 6.1.10 $modules/more.ko
pack_rpm kernel-modules 6.1.10 $modules/toy.ko 'Requires: kernel-modules-core-uname-r'
pack_rpm kernel6.1 6.1.10 "$(image 6.1.10)"
pack_rpm kernel6.1-modules-extra 6.1.10 $modules/toy.ko
rpms=rpm/RPMS/x86_64

# As Rocky Linux: the repository is signed. Its older kernel lacks a part.
repo=$out/mirror/9/BaseOS/x86_64/os
mkdir -p "$repo/Packages"
cp $rpms/kernel-*.rpm "$repo/Packages"
index() { createrepo_c -q --no-database --simple-md-filenames "$@" && rm "$repo"/repodata/filelists* "$repo"/repodata/other*; }
index "$repo"
$sign -u trusted "$repo/repodata/repomd.xml"

# As Amazon Linux: only the packages are signed, and they lie outside the repository. The sums are SHA-512.
repo=$out/mirror/guids/x86_64
mkdir -p "$repo" "$out/mirror/blobstore"
cp $rpms/kernel6*.rpm "$repo"
rpmsign --addsign -D '_gpg_name trusted' -D "__gpg $(command -v gpg)" -D "_gpg_sign_cmd_extra_args $past" "$repo"/*.rpm >/dev/null 2>&1
index --checksum sha512 --general-compress-type xz --location-prefix ../../blobstore "$repo"
mv "$repo"/*.rpm "$out/mirror/blobstore"

# As Ubuntu, with SHA-512 sums alone, and two signatures in Release.gpg.
mkdir -p "$out/mirror/pool"
pack_deb() { # name, file
	install -D "toy/$2" "$1/$2"
	mkdir "$1/DEBIAN"
	printf 'Package: %s\nVersion: 1\nArchitecture: amd64\nMaintainer: depcheck\nDescription: Test package\n' "$1" >"$1/DEBIAN/control"
	dpkg-deb --root-owner-group -b "$1" "$out/mirror/pool/$1_1_amd64.deb" >/dev/null
}
pack_deb linux-image-6.1.10-1-generic "$(image 6.1.10)"
pack_deb linux-modules-6.1.10-1-generic $modules/more.ko
pack_deb linux-modules-extra-6.1.10-1-generic $modules/toy.ko
cd "$out/mirror"
mkdir -p dists/noble/main/binary-amd64
only512='--no-md5 --no-sha1 --no-sha256'
apt-ftparchive $only512 packages pool | xz >dists/noble/main/binary-amd64/Packages.xz
apt-ftparchive $only512 -o APT::FTPArchive::Release::Codename=noble release dists/noble | grep -v ^Date >"$tmp/Release"
mv "$tmp/Release" dists/noble
for key in stranger trusted; do $sign -u $key -o - dists/noble/Release; done >dists/noble/Release.gpg

#!/bin/sh
# Makes the packages in this directory, with dpkg-deb, rpmbuild and GNU tar.
set -eu
out=$(cd "$(dirname "$0")" && pwd)
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
export SOURCE_DATE_EPOCH=1700000000
cd "$tmp"

mkdir -p root/boot root/lib/modules
printf 'image\n' >root/boot/vmlinuz
seq 1 300 >root/lib/modules/a.ko
: >root/lib/modules/empty
printf 'twice' >root/lib/modules/hard1
ln root/lib/modules/hard1 root/lib/modules/hard2
ln -s vmlinuz root/boot/link

tar -b1 --sort=name --mtime=@$SOURCE_DATE_EPOCH --owner=0 --group=0 -C root -cf "$out/tiny.tar" .

cat >tiny.spec <<SPEC
Name: tiny
Version: 1
Release: 1
Summary: Test package
License: MIT
BuildArch: noarch
AutoReqProv: no
%description
Test package.
%install
cp -a $tmp/root/. %{buildroot}
%files
/boot
/lib
SPEC
for payload in gzip:w9.gzdio xz:w6.xzdio zstd:w19.zstdio bzip2:w9.bzdio lzma:w6.lzdio none:w.ufdio; do
	rpmbuild --quiet -bb tiny.spec -D "_topdir $tmp/rpm" -D '_buildhost localhost' -D '__os_install_post %{nil}' \
		-D 'use_source_date_epoch_as_buildtime 1' -D 'clamp_mtime_to_source_date_epoch 1' \
		-D '__gpg_reserved_space 0' -D "_binary_payload ${payload#*:}"
	cp rpm/RPMS/noarch/tiny-1-1.noarch.rpm "$out/${payload%:*}.rpm"
done

mkdir root/DEBIAN
printf 'Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: depcheck\nDescription: Test package\n' >root/DEBIAN/control
for type in gzip xz zstd none; do
	dpkg-deb --root-owner-group -Z$type -b root "$out/$type.deb" >/dev/null
done

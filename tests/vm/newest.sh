# The newest kernel in Debian 13's backports, for tests/vm/kernel, which sets $dir. Its headers need
# a newer compiler and C library than Debian 12 has, so modules are built in a root of their own.
# That takes root's rights.
# shellcheck shell=bash disable=SC2154

# Stands in for the kernel's build directory. Kbuild is given a copy of the sources.
write_forwarding_makefile() {
	mkdir "$dir/build"
	cat >"$dir/build/Makefile" <<END
modules:
	copy=\$\$(mktemp -d $dir/root/tmp/module.XXXXXX) && trap 'rm -r \$\$copy' EXIT && \\
	cd \$(M) && cp -rL Kbuild VERSION kmod uapi \$\$copy && \\
	MAKEFLAGS= unshare --mount --pid --fork --root=$dir/root --mount-proc \\
		make -s -j\$\$(nproc) -C /usr/src/linux-headers-$1 M=/tmp/\$\${copy##*/} \\
		W=1 CONFIG_DEBUG_INFO_BTF_MODULES= modules && \\
	cp \$\$copy/jfrprof.ko .
END
}

fetch_newest() {
	local release

	echo "making a Debian 13 root for the newest kernel, once (a few minutes)" >&2
	make_root "$dir/root" trixie
	sed -i 'p;s/trixie/&-backports/' "$dir/root/etc/apt/sources.list"
	install_in_root "$dir/root" -t trixie-backports gcc linux-headers-amd64 \
		>"$dir/build.log" 2>&1 || die "cannot make the build root: see $dir/build.log"
	release=$(basename "$dir"/root/usr/src/linux-headers-*-amd64)
	release=${release#linux-headers-}
	in_root "$dir/root" "cd /tmp; apt-get download -qq linux-{base,binary,modules}-$release" \
		2>>"$dir/build.log" || die "cannot download Linux $release: see $dir/build.log"
	unpack_downloads "$dir/root/tmp" "$dir/boot"
	take_boot_files "$dir/boot" "$release"
	rm -r "${dir:?}/boot"
	write_forwarding_makefile "$release"
	echo "$release" >"$dir/release"
}

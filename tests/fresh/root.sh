# Bare Debian roots, kept in $cache. Making and entering one takes root's rights.
#
# Mounts and processes belong to namespaces that end with the command, and no folder of the host is
# mounted in a root: what a root shares with the cache, it gets as hard links. So neither a removal
# inside a root nor the removal of a root can reach the host's files.
# shellcheck shell=bash disable=SC2154,SC2016

isolated() { unshare --mount --pid --kill-child --mount-proc "$@"; }

remove_root() { rm -rf --one-file-system "$@"; }

# in_root ROOT SCRIPT [ARGUMENT]...: runs a bash script there, with none of the caller's environment
# but its proxies. It takes pivot_root, since the kernel refuses user namespaces to a chroot.
in_root() {
	local root=$1 script=$2 status=0 debs

	debs=$cache/debs-$(<"$root/etc/debian_suite")
	cp --remove-destination /etc/resolv.conf /etc/hosts "$root/etc"
	link_debs "$debs" "$root/var/cache/apt/archives"
	isolated bash -ec '
		mount --bind "$0" "$0"
		cd "$0"
		mount -t proc proc proc
		mount -t sysfs -o ro sysfs sys
		mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
		mount -t tmpfs tmpfs dev/shm
		pivot_root . mnt
		hash -r
		umount -l /mnt
		"$@" || exit' "$root" \
		env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
		${http_proxy:+"http_proxy=$http_proxy"} ${https_proxy:+"https_proxy=$https_proxy"} \
		bash -ec "$script" bash "${@:3}" </dev/null || status=$?
	link_debs "$root/var/cache/apt/archives" "$debs"
	return $status
}

link_debs() {
	mkdir -p "$2"
	find "$1" -maxdepth 1 -name '*.deb' -exec cp -lnt "$2" {} +
}

# install_in_root ROOT ARGUMENT...
install_in_root() {
	in_root "$1" 'apt-get -qq update; apt-get -qq install --no-install-recommends "$@"' "${@:2}"
}

# cached_root NAME MAKER [ARGUMENT]...: prints the folder that `MAKER FOLDER ARGUMENT...` filled. It is
# made again, in the place of the last of that name, in a new month or when the arguments or
# bootstrap() change.
cached_root() {
	local name=$cache/root-$1 key

	key=$({ date +%Y-%m && echo "${@:2}" && declare -f bootstrap; } | sha256sum)
	key=${key:0:12}
	{
		flock 8
		if [ ! -d "$name/$key" ]; then
			echo "making the Debian root '$1' (a minute or two)" >&2
			remove_root "$name"
			mkdir "$name"
			("$2" "$name/new" "${@:3}") >"$name/log" 2>&1 ||
				die "cannot make the Debian root '$1': $(tail -n 1 "$name/log"); see $name/log"
			mv "$name/new" "$name/$key"
		fi
	} 8>"$name.lock"
	echo "$name/$key"
}

# The first in this machine's sources, if there is one.
debian_mirror() {
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n '/^http/ s|/*$||p' | sed -n 1p
}

# bootstrap ROOT SUITE, from this machine's mirror or else from debootstrap's default.
bootstrap() {
	local mirror

	mirror=$(debian_mirror)
	mkdir -p "$cache/debs-$2"
	isolated debootstrap --variant=minbase --include=make --cache-dir="$cache/debs-$2" "$2" "$1" \
		${mirror:+"$mirror"} || return
	echo "$2" >"$1/etc/debian_suite"
	# Packages start no daemons, and dpkg need not wait for the disk.
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$1/usr/sbin/policy-rc.d"
	echo force-unsafe-io >"$1/etc/dpkg/dpkg.cfg.d/unsafe-io"
}

# make_root ROOT SUITE [PACKAGE]...: a new root of `debootstrap --variant=minbase`, make and these.
make_root() {
	local bare

	[ "$(id -u)" = 0 ] || die "only root can make and use a Debian root"
	command -v debootstrap >/dev/null || die "debootstrap is missing; run tests/packages/install fresh"
	bare=$(cached_root "$2" bootstrap "$2") || exit
	remove_root "$1"
	cp -a "$bare" "$1" || return
	[ $# = 2 ] || install_in_root "$1" "${@:3}"
}

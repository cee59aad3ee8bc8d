# shellcheck shell=bash
# Unpacks Debian's packages for a guest into a cache that all checkouts share. Source it.

GUEST_CACHE=${SDTRACE_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/libsdtrace/guest}

SYSROOT_PACKAGES=(base-files base-passwd bash dash coreutils diffutils findutils grep sed mawk
	util-linux mount procps libc-bin busybox-static strace binutils dwz pkgconf
	libc6-dev libc6-dbg libstdc++6 libelf-dev libdw-dev libcapstone-dev libiberty-dev
	libcunit1-dev libdebuginfod1 systemtap-sdt-dev musl-dev python3 python3.11 lua5.4
	liblua5.4-dev)

# What mounts the guest's disk and shared folders, and the file systems that tests mount.
KERNEL_MODULES=(virtio_pci virtio_blk virtio_console crc32c_generic ext4 9pnet_virtio 9p overlay)

debian_architecture() {
	case $1 in
	aarch64) echo arm64 ;;
	x86_64) echo amd64 ;;
	esac
}

# private_apt MACHINE PROGRAM ARGUMENT...: apt with the host's sources, and a state of its own in
# which nothing is installed.
private_apt() {
	local state=$GUEST_CACHE/$1/apt architecture

	architecture=$(debian_architecture "$1")
	mkdir -p "$state"/{lists,archives}/partial
	: >"$state/status"
	cat >"$state/apt.conf" <<-END
		#clear APT::Architectures;
		#clear APT::Update;
		APT::Architecture "$architecture";
		APT::Architectures { "$architecture"; };
		APT::Install-Recommends "false";
		APT::Sandbox::User "$(id -un)";
		Dir::State "$state";
		Dir::State::status "$state/status";
		Dir::Cache "$state";
	END
	"$2" -c "$state/apt.conf" "${@:3}"
}

# unpack_packages MACHINE FOLDER PACKAGE...: with all that they depend on, and no script of theirs.
unpack_packages() {
	local machine=$1 folder=$2 file
	local archives=$GUEST_CACHE/$machine/apt/archives

	shift 2
	private_apt "$machine" apt-get -qq clean
	private_apt "$machine" apt-get -qq --download-only install "$@" >&2
	for file in "$archives"/*.deb; do
		dpkg-deb --fsys-tarfile "$file" | tar -x -C "$folder" --keep-directory-symlink \
			--exclude=./usr/share/{doc,info,locale,man}
	done
	private_apt "$machine" apt-get -qq clean
}

# Does what the packages' own scripts would have done, as far as the tests need it.
finish_sysroot() {
	local folder=$1 link

	cp "$folder/usr/share/base-passwd/passwd.master" "$folder/etc/passwd"
	cp "$folder/usr/share/base-passwd/group.master" "$folder/etc/group"
	ln -s mawk "$folder/usr/bin/awk"
	# On the host, an absolute link would lead the linker out of the sysroot.
	find "$folder/usr" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
		ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$folder$(readlink "$link")")" "$link"
	done
	# Bytecode is the same on every machine, and slow to make under emulation.
	python3.11 -m compileall -qq -j0 -s "$folder" -p / "$folder/usr/lib/python3.11"
}

# make_system MACHINE FOLDER [PACKAGE]...: leaves FOLDER/sysroot, and a copy of it in FOLDER/disk.
make_system() {
	local machine=$1 folder=$2/sysroot name

	for name in bin sbin lib lib64; do
		mkdir -p "$folder/usr/$name"
		ln -s "usr/$name" "$folder/$name"
	done
	unpack_packages "$machine" "$folder" "${SYSROOT_PACKAGES[@]}" "${@:3}"
	finish_sysroot "$folder"
	mke2fs -q -t ext4 -O ^has_journal -d "$folder" "$2/disk" 8G >/dev/null
}

# add_module TREE FOLDER NAME: copies a module, numbered after those that it depends on.
add_module() {
	local tree=$1 folder=$2 name=${3//-/_} file dependency

	file=$(find "$tree" -name "${name//_/[-_]}.ko*")
	if [[ -z $file ]] || compgen -G "$folder/*-$name.ko" >/dev/null; then
		return 0 # built in, or added already
	fi
	for dependency in $(xz -dcf "$file" | grep -azm1 '^depends=' | tr -d '\0' | tr '=,' '  '); do
		[[ $dependency == depends ]] || add_module "$tree" "$folder" "$dependency"
	done
	xz -dcf "$file" >"$folder/$((100 + $(find "$folder" -type f | wc -l)))-$name.ko"
}

# unpack_kernel PACKAGE_FILE FOLDER: leaves FOLDER/vmlinuz and FOLDER/modules.
unpack_kernel() {
	local tree=$2/tree name

	mkdir "$tree" "$2/modules"
	dpkg-deb --extract "$1" "$tree"
	cp "$(find "$tree" -type f -name 'vmlinuz*' -print -quit)" "$2/vmlinuz"
	for name in "${KERNEL_MODULES[@]}"; do
		add_module "$tree" "$2/modules" "$name"
	done
	rm -r "$tree"
}

# make_kernel MACHINE FOLDER PACKAGE: the package is a kernel, or depends on the current one.
make_kernel() {
	local image

	image=$(private_apt "$1" apt-cache depends "$3" |
		sed -n 's/.*Depends: \(linux-image-.*\)/\1/p')
	(cd "$2" && private_apt "$1" apt-get -qq download "${image:-$3}" >&2)
	unpack_kernel "$2"/*.deb "$2"
	rm "$2"/*.deb
}

# copy_kernel MACHINE FOLDER FILE: a package, or an image that needs no modules.
copy_kernel() {
	case $3 in
	*.deb) unpack_kernel "$3" "$2" ;;
	*) cp "$3" "$2/vmlinuz" && mkdir "$2/modules" ;;
	esac
}

checksum() {
	cksum | cut -d' ' -f1
}

# cached MACHINE NAME MAKER ARGUMENT...: prints the folder that `MAKER MACHINE FOLDER ARGUMENT...`
# fills, once for each version of this code. A finished folder never changes, so guests share it.
cached() (
	set -e
	local machine=$1 name=$2 maker=$3 folder

	folder=$GUEST_CACHE/$machine/$name-$(grep -v '^\s*#' "${BASH_SOURCE[0]}" | checksum)
	mkdir -p "$GUEST_CACHE/$machine"
	if ! [[ -e $folder ]]; then
		exec 9>"$GUEST_CACHE/$machine/lock"
		flock --timeout 1200 9
	fi
	if ! [[ -e $folder ]]; then
		say "fetching $name for $machine into $GUEST_CACHE"
		rm -rf "$folder.partial"
		mkdir "$folder.partial"
		private_apt "$machine" apt-get -qq update >&2
		"$maker" "$machine" "$folder.partial" "${@:4}"
		mv "$folder.partial" "$folder"
	fi
	realpath "$folder"
)

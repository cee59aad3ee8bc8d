#!/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the disk and the host's folders, runs the command, powers off.
set -e

# Sets source, build, sysroot, work, tools and command.
# shellcheck source=/dev/null
. /settings
: "${source:?}" "${build:?}" "${sysroot:?}" "${work:?}" "${tools?}" "${command:?}"

/busybox mkdir -p /bin /dev /disk /proc
/busybox mount -t proc proc /proc
/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in /modules/*.ko; do
	! [ -e "$module" ] || insmod "$module"
done

# mount_at FOLDER ARGUMENT...
mount_at() {
	local folder="/disk$1"

	shift
	mkdir -p "$folder"
	mount "$@" "$folder"
}

shared=trans=virtio,version=9p2000.L,msize=512000
mount_at / -t ext4 -o noatime,noinit_itable /dev/vda
chmod 1777 /disk/tmp
mount_at /proc -t proc proc
mount_at /sys -t sysfs sys
mount_at /sys/kernel/tracing -t tracefs tracefs
mount_at /dev -t devtmpfs dev
mount_at /dev/pts -t devpts devpts
mount_at /dev/shm -t tmpfs shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up

# Paths are the host's, so what a compiler writes into a file there holds here too.
mount_at "$source" -t 9p -o "$shared,ro,cache=loose" source
mount_at /run/host -t 9p -o "$shared" exchange
mkdir -p "/disk${sysroot%/*}" "/disk$work/tmp" /disk/usr/local/bin
chmod 1777 "/disk$work/tmp"
ln -s / "/disk$sysroot"
for tool in $tools; do
	ln -s "$source/tests/guest/relay_stub.py" "/disk/usr/local/bin/$tool"
done

# A process under chroot may not make a user namespace, so the disk becomes the real root.
# shellcheck disable=SC2016
exec switch_root /disk /usr/bin/env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=/root \
	LC_ALL=C.UTF-8 TMPDIR="$work/tmp" PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 \
	SDTRACE_BUILD="$build" SDTRACE_TEST_GUEST=1 /bin/sh -c '
		{ (cd "$1" && bash -c "$2") </dev/null 2>&1; echo $? >/run/host/status; } |
			cat >"$(echo /dev/vport*)"
		exec busybox reboot -nf' init "$source" "$command"

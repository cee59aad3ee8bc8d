# shellcheck shell=bash disable=SC2034
# What the scripts share: the Debian packages that they need, and configuring a build. Source it.

BUILD_PACKAGES=(gcc libc6-dev binutils cmake ninja-build pkgconf libelf-dev libdw-dev
	zlib1g-dev libcapstone-dev libiberty-dev)
DEMO_PACKAGES=(python3.11)
TEST_PACKAGES=(libcunit1-dev python3 g++ clang lld mold systemtap-sdt-dev musl-tools python3.11
	ruby3.1 postgresql-15 openjdk-17-jdk-headless util-linux)
TEST_PACKAGES+=(dwz golang-go libc6-dbg libdebuginfod1 libpython3.11-testsuite)
# What `pkg-config --static libdw` links besides.
TEST_PACKAGES+=(liblzma-dev libbz2-dev)
# For the markers that we make: other tracers, and the Lua example.
TEST_PACKAGES+=(gdb bpftrace lua5.4 liblua5.4-dev)
# Other people's programs, which tracing must not harm. Any Node on the PATH will do.
TEST_PACKAGES+=(redis-server nginx-light)
TEST_PACKAGES+=(strace valgrind libcap2-bin libclang-rt-dev libc++-dev libc++abi-dev)
# To check --calls against another tracer, and --leaks on another allocator.
TEST_PACKAGES+=(uftrace libjemalloc-dev)
# For the cookbook's recipe on TLS.
TEST_PACKAGES+=(curl openssl)
# To build one program with profiles, and to rewrite it.
TEST_PACKAGES+=(llvm bolt-16)
command -v node >/dev/null || TEST_PACKAGES+=(nodejs)
# For the calling convention preserve_none.
TEST_PACKAGES+=(clang-19)
# Debian 12's plain rustc is too old for split DWARF.
command -v rustc >/dev/null || TEST_PACKAGES+=(rustc-web)
# For the man pages and the completion.
TEST_PACKAGES+=(lowdown man-db bash-completion)
# For the packages and the binary interface.
TEST_PACKAGES+=(git make dpkg-dev file abigail-tools)
LINT_PACKAGES=(clang-format clang-tidy shellcheck libcunit1-dev python3 systemtap-sdt-dev liblua5.4-dev)
LINT_PACKAGES+=(flake8 libbpf-dev liblttng-ust-dev)
BENCH_PACKAGES=(libcunit1-dev python3 systemtap-sdt-dev util-linux python3.11 ruby3.1 postgresql-15
	openjdk-17-jdk-headless g++ golang-go libc6-dbg)
# The tracers that the benchmark compares with.
BENCH_PACKAGES+=(bpftrace clang libbpf-dev linux-perf uftrace lttng-tools liblttng-ust-dev
	babeltrace2 ltrace gdb)
# On the host of a guest: to make its disk, and to boot it and compile for it.
SYSROOT_TOOL_PACKAGES=(e2fsprogs python3.11 util-linux)
GUEST_PACKAGES=(clang cpio golang-go lld mold xz-utils)

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Installs those of the given packages that are missing.
need_packages() {
	local package missing=() as_root=()

	if ! command -v dpkg-query >/dev/null; then
		say "this is not Debian, so assuming that the equivalents of these are installed: $*"
		return
	fi
	for package; do
		dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -x installed >/dev/null || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID != 0)); then
		if ! command -v sudo >/dev/null; then
			say "there is no sudo; as root, run: apt-get install ${missing[*]}"
			return 1
		fi
		as_root=(sudo)
	fi
	say "installing missing packages${as_root[*]:+ with sudo}: ${missing[*]}"
	"${as_root[@]}" apt-get -qq update >&2 || say "apt-get update failed; trying the lists it has"
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >&2
}

# configure SOURCE BUILD OPTION...: keeps the generator of a folder that is already configured.
configure() {
	local generator=()

	[[ -e $2/CMakeCache.txt ]] || generator=(-G Ninja)
	cmake -S "$1" -B "$2" "${generator[@]}" --log-level=WARNING "${@:3}" >/dev/null
}

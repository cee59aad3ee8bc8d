"""Boots a guest under qemu, runs one shell command in it, and exits with that command's status.

scripts/test-guest calls this with the files that it has fetched and built.
"""

import argparse
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from relay import Relay

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]

NO_RESULT = 125

BOARDS = {"aarch64": ("virt,gic-version=3", "ttyAMA0"), "x86_64": ("q35", "ttyS0")}


def counter_khz():
    """An x86-64 guest reads an x86-64 host's own cycle counter, and on any other, nanoseconds."""
    if os.uname().machine != "x86_64":
        return 1000000
    bogomips = re.search(r"^bogomips\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return round(float(bogomips[1]) * 500)


def kernel_options(machine, console):
    words = [f"console={console}", "quiet", "panic=-1", "oops=panic",
             "sdtrace.guest",  # lets tests change the kernel's settings
             "mitigations=off", "cryptomgr.notests", "init_on_alloc=0"]  # these only save time
    if machine == "x86_64":
        # On a busy host the guest's own measurements are off by a factor, and so is its clock.
        words += ["tsc=reliable", f"tsc_early_khz={counter_khz()}", "no_timer_check"]
    return " ".join(words)


def make_initramfs(options, work, tools):
    folder = work / "initramfs"
    shutil.copytree(options.kernel / "modules", folder / "modules")
    shutil.copy(options.sysroot / "bin/busybox", folder)
    shutil.copy(HERE / "init.sh", folder / "init")
    (folder / "init").chmod(0o755)
    settings = dict(source=SOURCE, build=options.build, sysroot=options.sysroot, work=work,
                    tools=" ".join(tools), command=options.command)
    (folder / "settings").write_text(
        "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()))
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    with open(work / "initrd", "wb") as archive:
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], input=names.encode(),
                       stdout=archive, cwd=folder, check=True, timeout=60)


def qemu_command(options, work):
    def quoted(path):
        return str(path).replace(",", ",,")

    board, console = BOARDS[options.machine]
    share = "local,security_model=none,multidevs=remap"
    # With a thread for each, qemu 7.2 runs stale code when two CPUs rewrite parts of one page, as
    # the kernel does to step uprobes. So by default they take turns.
    accelerator = f"tcg,thread={options.threads}"
    return [
        f"qemu-system-{options.machine}", "-nodefaults", "-display", "none", "-no-reboot",
        "-machine", board, "-accel", accelerator, "-cpu", options.cpu, "-smp", "2",
        "-m", "3G", "-nic", "none", "-kernel", options.kernel / "vmlinuz",
        "-initrd", work / "initrd", "-append", kernel_options(options.machine, console),
        "-serial", f"file:{work}/console",
        "-drive", f"file={quoted(options.disk)},format=raw,if=virtio,snapshot=on",
        "-virtfs", f"{share},mount_tag=source,readonly=on,path={quoted(SOURCE)}",
        "-virtfs", f"{share},mount_tag=exchange,path={quoted(work)}/exchange",
        "-chardev", "file,id=output,path=/dev/stdout",
        "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=output",
    ]


def attend(qemu, relay, silence):
    """Passes the guest's output on and serves its requests. False if it falls silent."""
    heard = time.monotonic()
    while time.monotonic() < heard + silence:
        relay.poll()
        if select.select([qemu.stdout], [], [], 0.025)[0]:
            if not (output := os.read(qemu.stdout.fileno(), 1 << 16)):
                return True
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
            heard = time.monotonic()
    return False


def run(options, work):
    exchange = work / "exchange"
    exchange.mkdir()
    exchange.chmod(0o777)  # for the guest's users; `work` keeps the host's out
    relay = Relay(options.machine, options.sysroot, work, options.go_cache)
    make_initramfs(options, work, relay.tools)
    with subprocess.Popen(qemu_command(options, work), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(work)}) as qemu:
        try:
            ended = attend(qemu, relay, options.silence)
        finally:
            qemu.kill()
    if ended and (exchange / "status").exists():
        return int((exchange / "status").read_text())
    if (work / "console").exists():
        print("\n" + (work / "console").read_text(errors="replace")[-8000:])
    print("the guest stopped early" if ended else f"the guest was silent for {options.silence} s")
    print("0 passed, 1 failed")
    return NO_RESULT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("kernel", "disk", "sysroot", "build", "go-cache"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--cpu", required=True)
    parser.add_argument("--threads", choices=("single", "multi"), required=True)
    parser.add_argument("--silence", type=int, required=True)
    parser.add_argument("machine", choices=BOARDS)
    parser.add_argument("command")
    options = parser.parse_args()
    os.umask(0o022)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="sdtrace-guest-", dir="/tmp") as work:
        return run(options, Path(work))


sys.exit(main())

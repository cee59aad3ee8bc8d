"""What the tests of finding functions share: programs, debug files and a debuginfod server."""

import http.server
import lzma
import re
import threading

import harness
from listing import output

DEBUG_KINDS = ["link", "link_in_folder", "link_by_checksum", "mini"]


def library(*flags):
    return harness.build("versioned.c", name="libversioned.so", flags=[
        "-shared", "-fPIC", f"-Wl,--version-script={harness.TARGETS / 'versioned.map'}", *flags])


def program(*flags):
    return harness.build("named.c", flags=["-g", library(), *flags])


def cxx_program():
    return harness.build("named.cc", cc="g++", flags=["-g"])


def nm(path, *flags):
    """{(name, address)} of the functions that a file defines, cold parts too."""
    rows = (line.split(" ", 2) for line in output("nm", "--defined-only", *flags, path).split("\n"))
    return {(row[2], int(row[0], 16)) for row in rows if row[0] and row[1] in "TtWi"}


def build_id(path):
    return re.search(r"Build ID: (\w+)", output("readelf", "-n", path))[1]


def stripped(kind=None):
    """A stripped copy of the program, and the debug file that `kind` lets it find."""
    path = harness.readable(program(*["-Wl,--build-id=none"] * (kind == "link_by_checksum")))
    folder = {"link_in_folder": path.parent / ".debug"}.get(kind, path.parent)
    debug = (folder if kind and kind != "mini" else harness.scratch()) / "named.debug"
    debug.parent.mkdir(exist_ok=True)
    output("objcopy", "--only-keep-debug", path, debug)
    output("strip", path)
    if kind == "mini":
        output("objcopy", "--strip-debug", debug)
        debug.write_bytes(lzma.compress(debug.read_bytes(), preset=0))
        output("objcopy", f"--add-section=.gnu_debugdata={debug}", path)
    elif kind:
        output("objcopy", f"--add-gnu-debuglink={debug}", path)
    path.chmod(0o755)
    return path, debug


def serve(case, path, debug, on_request=lambda: None):
    """Serves one debug file on loopback. Returns the environment, and a list of what is asked."""
    if "libdebuginfod.so.1" not in output("/sbin/ldconfig", "-p"):
        case.skipTest("libdebuginfod is not installed")
    files = {f"/buildid/{build_id(path)}/debuginfo": debug.read_bytes()}
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = files.get(self.path, b"")
            requests.append(self.path)
            on_request()
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    case.addCleanup(server.server_close)
    case.addCleanup(server.shutdown)
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}, requests

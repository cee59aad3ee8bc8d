"""Running the commands of the manual as a shell would, and reading their text output."""

import collections
import http.client
import re
import signal

import harness

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}

Row = collections.namedtuple("Row", "count total least most")


def recipes():
    """The commands under each heading of the cookbook, and that of each tool in its table."""
    page = (harness.SOURCE / "docs" / "cookbook.md").read_text()
    return dict(re.findall(r"^## ([^\n]*)\n(?:(?!^## ).)*?^```sh\n(.*?)^```", page, re.M | re.S)
                + re.findall(r"^\| (\w+) \| [^|]+ \| `(.*)` \|$", page, re.M))


def latencies(text):
    """The table of --latency, by FIELDS, in seconds."""
    rows = {}
    for count, times, fields in re.findall(
            r"^ *(\d+)((?: +[\d.]+ [num]?s){6})  \S+(?: → \S+)? *(.*)", text, re.M):
        total, least, *_, most = [float(number) * UNITS[unit]
                                  for number, unit in re.findall(r"(\S+) (\S+)", times)]
        rows[fields] = Row(int(count), total, least, most)
    return rows


def counts(text):
    """The table of --count, by FIELDS."""
    return {fields: int(count) for count, fields in re.findall(r"^ *(\d+)  \S+ *(.*)", text, re.M)}


def hits(text):
    """The PROBE and FIELDS columns of each hit."""
    return re.findall(r"^ *\d+\.\d{6} +\d+ +g?\d+  ([^ (]\S*) *(.*)", text, re.M)


def slow_spans(text):
    """The seconds and the FIELDS of each line of --slower."""
    return [(float(number) * UNITS[unit], fields) for number, unit, fields in re.findall(
        r"^ *\d+\.\d{6} +\d+ +\d+ +([\d.]+) ([num]?s)  \S+(?: → \S+:\S+)? *(.*)", text, re.M)]


def stacked(text):
    """The line of each row that has a stack, and the names of its frames."""
    return [(row, re.findall(r"^ +([^ +]+)", frames, re.M))
            for row, frames in re.findall(r"^( *\d.*)\n((?: {8,}(?:[^ \d]|0x).*\n)+)", text, re.M)]


def http_server():
    return harness.build_go("http_server.go")


def get(address, *paths):
    client = http.client.HTTPConnection(address, timeout=harness.DEADLINE)
    for path in paths:
        client.request("GET", path)
        client.getresponse().read()
    client.close()


class Kitchen:
    def cook(self, command, privileged=False, **environment):
        """Debian's programs come first in PATH, as they have the markers."""
        path = f"{harness.tool('sdt-trace').parent}:/usr/bin:/bin"
        return self.start(["sh", "-c", "exec " + command], env={"PATH": path} | environment,
                          privileged=privileged)

    def serve(self, command, **environment):
        process = self.cook(command, **environment)
        self.assertEqual(process.wait(), 0, process.stderr)
        self.assertIn(" 0 lost", process.stderr)
        return process.stdout

    def watch(self, command, **environment):
        """Starts a command that attaches, and returns once all is armed."""
        tracer = self.cook(command, **environment)
        tracer.err.expect("^sdt-trace: tracing")
        return tracer

    def interrupt(self, tracer):
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        self.assertIn(" 0 lost", tracer.stderr)
        return tracer.stdout

    def shipped(self, name, *command):
        """The rows of --latency -f NAME, all of whose fields must be readable."""
        self.call([harness.tool("sdt-trace"), "--json", "-o", "out", "--latency", "-f", name, "--",
                   *command])
        records = harness.json_lines((self.dir / "out").read_text())
        rows = [record for record in records if record["type"] == "hist"]
        self.assertEqual([row for row in rows if "errors" in row], [])
        return rows

"""usage: skips.py JUNIT_FILE

Where SDTRACE_TEST_SKIPS names a list such as tests/skips.txt, a skip that is not on it is a
failure. run.py and the guest's suite.py ask `complaint`; as a program, this checks ctest's report.
"""

import fnmatch
import os
import platform
import sys
from pathlib import Path
from xml.etree import ElementTree


def complaint(test: str, reason: str) -> str:
    """Why this skip is a failure, or "" if it is none."""
    path = os.environ.get("SDTRACE_TEST_SKIPS")
    if not path:
        return ""
    for line in Path(path).read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            machine, pattern, listed = line.strip().split(maxsplit=2)
            if (fnmatch.fnmatchcase(platform.machine(), machine)
                    and fnmatch.fnmatchcase(test, pattern) and listed in reason):
                return ""
    return f"{test} was skipped, which {path} does not allow: {reason.strip()}"


def check_report(path: str) -> int:
    """The files of tools/ are left out, since run.py has judged each of their tests."""
    complaints = [complaint(case.get("name"), case.findtext("system-out", ""))
                  for case in ElementTree.parse(path).iter("testcase")
                  if case.get("status") in ("notrun", "disabled")
                  and not case.get("name").startswith("tools/")]
    for text in filter(None, complaints):
        print(text, file=sys.stderr)
    return int(any(complaints))


if __name__ == "__main__":
    sys.exit(check_report(sys.argv[1]))

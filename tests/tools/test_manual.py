"""The man pages that the build made, and the links and tables of all Markdown."""

import functools
import os
import re
import subprocess
import unittest

import harness

MANUAL = harness.BUILD / "share" / "man"
PAGES = ["sdt-trace.1", "sdt-list.1", "libsdtrace.3", "libsdtprovider.3", "sdt-probes.7"]
HEADERS = {"libsdtrace": "include/sdtrace.h", "libsdtprovider": "sdt/provider.h"}
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}


def run(program, *arguments):
    return subprocess.run([harness.need(program), *arguments], capture_output=True, text=True,
                          timeout=harness.DEADLINE, env=ENVIRONMENT)


def path_of(page):
    return MANUAL / f"man{page[-1]}" / page


@functools.cache
def rendered(page):
    # Minimal systems have a man that only says how to get the real one.
    harness.need("groff")
    return run("man", "--warnings=w", "--local-file", path_of(page))


def words(text):
    return re.findall(r"\w+", text)


def squeezed(text):
    return re.sub(r"\s", "", text)


def exports(library):
    listing = run("nm", "-D", "--defined-only", harness.BUILD / "lib" / f"{library}.so").stdout
    return re.findall(r" T (sdt\w+)", listing)


class Pages(unittest.TestCase):
    def setUp(self):
        if not MANUAL.exists():
            self.skipTest("the man pages were not built: they need lowdown")

    def assert_man_finds(self, names, page):
        harness.need("groff")
        found = run("man", "--manpath", MANUAL, "--where", *names)
        self.assertEqual((found.stderr, set(found.stdout.split())), ("", {str(path_of(page))}))

    def test_they_render_without_warnings_on_80_columns(self):
        for page in PAGES:
            with self.subTest(page):
                done = rendered(page)
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertEqual([line for line in done.stdout.split("\n") if len(line) > 80], [])
                self.assertNotRegex(done.stdout, r"\]\(|<!--|`|\w\*\*|\| ---|\(entry\)")
                for heading in ("NAME", "SYNOPSIS", "DESCRIPTION", "SEE ALSO"):
                    self.assertIn(f"\n{heading}\n", done.stdout)

    def test_whatis_can_read_them(self):
        for page in PAGES:
            self.assertIn(f'"{page[:-2]} - ', run("lexgrog", path_of(page)).stdout)

    def test_code_is_shown_as_it_was_written(self):
        for source in (harness.SOURCE / "docs").glob("*.md"):
            text = source.read_text()
            if page := re.match(r"<!-- man ([\w-]+)\((\d)\)", text):
                shown = squeezed(rendered(".".join(page.groups())).stdout)
                body = re.sub(r"^\|.*\n(?=\| ---)", "", text, flags=re.MULTILINE)
                code = re.findall(r"(?<!`)`([^`\n]+)`|^    (.*)", body, re.MULTILINE)
                self.assertEqual([piece for piece in map("".join, code)
                                  if squeezed(piece.replace(r"\|", "|")) not in shown], [], source)

    def test_every_export_has_its_prototype_and_its_name(self):
        for library, header in HEADERS.items():
            names = exports(library)
            self.assertGreater(len(names), 5)
            self.assert_man_finds(names, f"{library}.3")
            text = (harness.SOURCE / header).read_text()
            shown = squeezed(rendered(f"{library}.3").stdout)
            for name in names:
                prototype = re.search(rf"^\w+_API ([^;(]*\b{name}\([^;]*;)", text, re.MULTILINE)[1]
                self.assertTrue(squeezed(prototype) in shown, prototype)

    def test_every_export_is_described(self):
        """By a comment above its paragraph of the header, or else by name in the page's text."""
        for library, header in HEADERS.items():
            paragraphs = (harness.SOURCE / header).read_text().split("\n\n")
            shown = rendered(f"{library}.3").stdout
            in_order = " ".join(words(shown))
            for name in exports(library):
                paragraph = next(text for text in paragraphs
                                 if re.search(rf"^\w+_API [^;(]*\b{name}\(", text, re.MULTILINE))
                if comment := re.match(r"/\*(.*?)\*/", paragraph, re.DOTALL):
                    self.assertTrue(" ".join(words(comment[1])) in in_order, name)
                else:
                    self.assertTrue(re.search(rf"\b{name}\b(?!\()", shown), name)

    def test_every_public_macro_and_constant_is_there(self):
        for library, header in [*HEADERS.items(), ("libsdtprovider", "sdt/sdt.h")]:
            text = (harness.SOURCE / header).read_text()
            public = set(re.findall(r"^(?:#define |\t)(SDT\w+)(?<!_)(?<!_H)(?<!_API)\b(?!#)", text, re.M))
            self.assertEqual(public - set(words(rendered(f"{library}.3").stdout)), set())
        self.assert_man_finds(["SDT_PROBE", "SDT_GUARDED_PROBE", "SDT_SHARED_PROBE", "SDT_ENABLED"],
                              "libsdtprovider.3")

    def test_every_option_of_the_help_is_there(self):
        for tool in ("sdt-trace", "sdt-list"):
            text = run(str(harness.BUILD / "bin" / tool), "--help").stdout
            options = set(re.findall(r"--[a-z-]+|(?<=^  )-\w(?=,)", text, re.MULTILINE))
            self.assertGreater(len(options), 10)
            section = re.search(r"^OPTIONS\n(.*?)^\S", rendered(f"{tool}.1").stdout, re.M | re.S)[1]
            terms = " ".join(re.findall(r"^ {7}-.*", section, re.MULTILINE))
            self.assertEqual(set(re.findall(r"--?[\w-]+", terms)), options)


def without_code(text):
    return re.sub(r"^```.*?^```|^    [^\n]*", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", without_code(path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def markdown_files():
    for top in harness.SOURCE.iterdir():
        if not top.name.startswith(("build", ".")):
            yield from [top] if top.suffix == ".md" else top.rglob("*.md")


class Links(unittest.TestCase):
    def test_relative_links_and_anchors_resolve(self):
        links = [(path, link) for path in markdown_files()
                 for link in re.findall(r"\]\(([^():\s]+)\)", without_code(path.read_text()))]
        self.assertGreater(len(links), 50)
        broken = []
        for path, link in links:
            name, _, anchor = link.partition("#")
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.relative_to(harness.SOURCE)}: {link}")
        self.assertEqual(broken, [])


class Tables(unittest.TestCase):
    LONGEST = 120  # characters that the reader sees

    def test_a_cell_holds_a_fact_and_not_a_paragraph(self):
        cells = [(path, re.sub(r"\[([^]]*)\]\([^)]*\)|`", r"\1", cell).strip())
                 for path in markdown_files()
                 for row in re.findall(r"^ *\|.*", without_code(path.read_text()), re.MULTILINE)
                 for cell in re.split(r"(?<!\\)\|", row)]
        self.assertGreater(len(cells), 1000)
        self.assertEqual([f"{path.relative_to(harness.SOURCE)}: {cell}" for path, cell in cells
                          if len(cell) > self.LONGEST], [])

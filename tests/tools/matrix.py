"""The ways in which tests/targets/matrix is built: what each makes of its functions."""

import collections
import functools
import os
import re
import subprocess
import unittest

import harness
import machine

SOURCES = ("matrix/main.c", "matrix/other.c")

# `shows` is a pattern that the output of nm or objdump has if the options did what they are here
# for. `profiled` builds twice, with a training run between. `bolt` has that tool's options.
Recipe = collections.namedtuple("Recipe", "cc flags shows profiled bolt",
                                defaults=("", False, None))

UNKNOWN_OPTION = "unsupported argument|Unknown command line|Cannot find option"

CXX = "-x c++ -lstdc++"
SECTIONS = "-ffunction-sections"
LLD = "-fuse-ld=lld"
BLOCKS = "-fbasic-block-sections=all"
NO_CET = "-fcf-protection=none"
THUNKS = f"{NO_CET} -fjump-tables -mindirect-branch={{0}} -mfunction-return={{0}}"
RELOCATIONS = "-Wl,--emit-relocs"
BOLT_LAYOUT = "-reorder-blocks=ext-tsp -split-functions -split-all-cold"

ANY_MACHINE = {
    "gcc": Recipe("gcc", "", r"\.constprop\.\d"),
    "gcc_O0": Recipe("gcc", "-O0"),
    "gcc_Os": Recipe("gcc", "-Os"),
    "gcc_O3_fixed": Recipe("gcc", "-O3 -fno-pie -no-pie", r"constprop\.1"),
    "gcc_cxx": Recipe("gcc", CXX),
    "gcc_lto": Recipe("gcc", "-flto -flto-partition=1to1", r"namesake\.lto_priv"),
    "gcc_library_style": Recipe("gcc", "-fPIC -fno-semantic-interposition -fno-plt",
                                r"\.localalias"),
    "gcc_profile": Recipe("gcc", "-freorder-blocks-and-partition", r"cases\.cold", True),
    "gcc_protected": Recipe("gcc", f"{machine.PROTECTED} -fzero-call-used-regs=all "
                                   "-mharden-sls=all -fstack-protector-all"),
    "gcc_patchable": Recipe("gcc", "-fpatchable-function-entry=7,2"),
    "gcc_no_unwind_tables": Recipe("gcc", "-fno-asynchronous-unwind-tables"),
    "gcc_gold_icf": Recipe("gcc", f"{SECTIONS} -fuse-ld=gold -Wl,--icf=all"),
    "gcc_mold_icf": Recipe("gcc", f"{SECTIONS} -fuse-ld=mold -Wl,--icf=all"),
    "clang": Recipe("clang", ""),
    "clang_cxx_lld_icf": Recipe("clang", f"{CXX} {SECTIONS} {LLD} -Wl,--icf=all"),
    "clang_full_lto": Recipe("clang", f"-flto {LLD}", r"namesake\.\d"),
    "clang_thin_lto": Recipe("clang", f"-flto=thin {LLD} -funique-internal-linkage-names",
                             r"\.__uniq\.\d+\.llvm\.\d"),
    "clang_cfi": Recipe("clang", f"-flto {LLD} -fsanitize=cfi-icall -fvisibility=hidden "
                                 "-fno-sanitize-ignorelist", r"leaf\.cfi"),
    "clang_hot_cold": Recipe("clang", "-DKEPT= -mllvm -inline-threshold=-100000 "
                                      "-mllvm -hot-cold-split",
                             r"\.cold\.1"),
    "clang_outliner": Recipe("clang", "-Oz -mllvm -enable-machine-outliner",
                             r"(jmp|b)\s.*<OUTLINED_FUNCTION"),
    "clang_merged": Recipe("clang", "-Xclang -fmerge-functions"),
}

X86_64 = {
    "gcc_thunks": Recipe("gcc", THUNKS.format("thunk"), "__x86_return_thunk"),
    "gcc_inline_thunks": Recipe("gcc", THUNKS.format("thunk-inline"), "lfence"),
    "gcc_fentry": Recipe("gcc", "-pg -mfentry -fno-pie -no-pie", "__fentry__"),
    "gcc_split_stack": Recipe("gcc", "-fsplit-stack -fuse-ld=gold", "__morestack"),
    "gcc_versions": Recipe("gcc", "-DVERSIONS", r"versioned\.avx2"),
    "gcc_cxx_versions": Recipe("gcc", f"{CXX} -DVERSIONS", r"versionedl\.sse4"),
    "clang_versions": Recipe("clang", "-DVERSIONS", r"versioned\.avx2"),
    "clang_retpoline": Recipe("clang", f"-Os -mretpoline {LLD} -Wl,-z,retpolineplt",
                              "__llvm_retpoline"),
    "clang_lvi": Recipe("clang", "-mlvi-hardening", "__llvm_lvi_thunk"),
    "clang_blocks": Recipe("clang", f"{CXX} {BLOCKS}", r"casesl\.__part\.5"),
    "clang_blocks_shuffled": Recipe("clang", f"{BLOCKS} {LLD} -Wl,--shuffle-sections=*=7",
                                    r"cases\.__part\.5"),
    "clang_blocks_without_jumps": Recipe("clang", f"{BLOCKS} {LLD} -Wl,--optimize-bb-jumps",
                                         r"cases\.__part\.5"),
    "clang_split": Recipe("clang", f"{CXX} -fsplit-machine-functions", r"casesl\.cold", True),
    "clang_xray": Recipe("clang", "-fxray-instrument -fxray-instruction-threshold=1",
                         "__xray_FunctionExit"),
    "clang_function_types": Recipe("clang", f"{CXX} -fsanitize=function --driver-mode=g++",
                                   "__ubsan"),
    "bolt": Recipe("gcc", f"{RELOCATIONS} -fno-reorder-blocks-and-partition", r"\.cold\.0",
                   bolt=f"{BOLT_LAYOUT} -reorder-functions=hfsort -icf"),
    "bolt_in_place": Recipe("clang", "-fno-pie -no-pie", r"\.cold\.0", bolt=BOLT_LAYOUT),
}

FAR = f"-DFAR -T {harness.TARGETS}/matrix/far.ld"

AARCH64 = {
    "gcc_bti": Recipe("gcc", " ".join(map(str, machine.BTI_GUARDED)), "bti"),
    "gcc_veneers": Recipe("gcc", f"{FAR} -freorder-blocks-and-partition", "_veneer"),
    "clang_veneers": Recipe("clang", f"{LLD} {FAR}", "Thunk_"),
}

RECIPES = ANY_MACHINE | machine.pick(x86_64=X86_64, aarch64=AARCH64)

# These find nothing that the others do not, so far, and run only with SDTRACE_TEST_MATRIX=wide.
WIDE = {
    "gcc_Og": Recipe("gcc", "-Og"),
    "gcc_static": Recipe("gcc", "-static"),
    "gcc_lto_whole": Recipe("gcc", "-O3 -flto"),
    "gcc_lto_cxx_profile": Recipe("gcc", f"{CXX} -flto -flto-partition=1to1", profiled=True),
    "gcc_profile_fixed": Recipe("gcc", "-fno-pie -no-pie", profiled=True),
    "gcc_pg": Recipe("gcc", "-pg"),
    "gcc_instrumented": Recipe("gcc", "-finstrument-functions"),
    "gcc_large": Recipe("gcc", "-mcmodel=large -fno-pie -no-pie"),
    "gcc_lld_icf": Recipe("gcc", f"{SECTIONS} {LLD} -Wl,--icf=all"),
    "clang_O0": Recipe("clang", "-O0"),
    "clang_Os_fixed": Recipe("clang", "-Os -fno-pie -no-pie"),
    "clang_protected": Recipe("clang", f"{machine.PROTECTED} -fpatchable-function-entry=5"),
    "clang_specialised": Recipe("clang", "-O3 -mllvm -force-specialization"),
    "clang_safe_icf": Recipe("clang", f"{SECTIONS} {LLD} -Wl,--icf=safe"),
    "clang_cxx_thin_lto": Recipe("clang", f"{CXX} -flto=thin {LLD}", profiled=True),
    "clang_cfi_tables": Recipe("clang", ANY_MACHINE["clang_cfi"].flags +
                               f" {CXX} -fno-sanitize-cfi-canonical-jump-tables"),
    "clang_kcfi": Recipe("clang", "-fsanitize=kcfi"),
} | machine.pick(aarch64={}, x86_64={
    "gcc_thunks_Os_cet": Recipe("gcc", THUNKS.format("thunk") + " -Os -fno-plt -mharden-sls=all"),
    "gcc_inline_thunks_O0": Recipe("gcc", THUNKS.format("thunk-inline") + " -O0"),
    "gcc_inline_thunks_sls": Recipe("gcc", THUNKS.format("thunk-inline") + " -mharden-sls=all"),
    "gcc_inline_thunks_profile": Recipe("gcc", THUNKS.format("thunk-inline"), profiled=True),
    "gcc_split_stack_O0": Recipe("gcc", "-O0 -fsplit-stack -fuse-ld=gold"),
    "gcc_split_stack_Os": Recipe("gcc", "-Os -fsplit-stack -fuse-ld=gold"),
    "gcc_large_pic": Recipe("gcc", "-mcmodel=large -fPIC"),
    "clang_split_stack": Recipe("clang", f"-Os -fsplit-stack {LLD}"),
    "clang_cxx_versions": Recipe("clang", f"{CXX} -DVERSIONS"),
    "clang_blocks_fixed": Recipe("clang", f"{BLOCKS} -fno-pie -no-pie"),
    "clang_blocks_O0": Recipe("clang", f"-O0 {CXX} {BLOCKS} {LLD} -Wl,--shuffle-sections=*=3"),
    "clang_blocks_icf": Recipe("clang", f"{BLOCKS} {LLD} -Wl,--icf=all"),
    "clang_speculation": Recipe("clang", "-mspeculative-load-hardening"),
    "bolt_cxx": Recipe("clang", f"{CXX} {RELOCATIONS}", bolt=f"{BOLT_LAYOUT} -split-eh"),
    "bolt_gcc_cold": Recipe("gcc", RELOCATIONS, bolt=f"{BOLT_LAYOUT} -peepholes=all -plt=all"),
    "bolt_each_block": Recipe("clang", RELOCATIONS, bolt="-split-functions -split-strategy=all"),
    "bolt_patched": Recipe("clang", RELOCATIONS, bolt=f"{BOLT_LAYOUT} -lite -force-patch"),
    "bolt_old_text": Recipe("clang", f"{RELOCATIONS} -fno-pie -no-pie",
                            bolt=f"{BOLT_LAYOUT} -use-old-text"),
    "bolt_warm": Recipe("clang", RELOCATIONS, bolt=f"{BOLT_LAYOUT} -split-strategy=cdsplit"),
})

if os.environ.get("SDTRACE_TEST_MATRIX") == "wide":
    RECIPES |= WIDE


def program_for(name):
    """SDTRACE_TEST_GCC, SDTRACE_TEST_CLANG and so on name other versions."""
    usual = {"bolt": "llvm-bolt-16", "profdata": "llvm-profdata"}.get(name, name)
    return harness.need(os.environ.get(f"SDTRACE_TEST_{name.upper()}", usual))


def run(*argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=harness.DEADLINE)
    if done.returncode and re.search(UNKNOWN_OPTION, done.stderr):
        raise unittest.SkipTest(f"{argv[0]} is too old for these options")
    if done.returncode:
        raise AssertionError(f"{' '.join(map(str, argv))} failed:\n{done.stderr}")
    return done.stdout


def compile_into(path, recipe, *more):
    flags = recipe.flags.replace(CXX, "").split()
    language = CXX.split()[:2] if CXX in recipe.flags else []
    libraries = ["-x", "none", *CXX.split()[2:]] if language else []
    exports = [] if re.search("-flto|-static", recipe.flags) else ["-rdynamic"]
    run(program_for(recipe.cc), "-O2", "-g", *exports, f"-I{harness.TARGETS}", "-o", path,
        *language,
        *(harness.TARGETS / source for source in SOURCES), *libraries, *flags, *more,
        cwd=path.parent)


def train(path, recipe):
    """The option that has the compiler use a profile of the usual paths."""
    compile_into(path, recipe, f"-fprofile-generate={path.parent}")
    run(path, "usual")
    if recipe.cc == "gcc":
        return f"-fprofile-use={path.parent}"
    merged = path.parent / "merged.profdata"
    run(program_for("profdata"), "merge", "-o", merged, *path.parent.glob("*.profraw"))
    return f"-fprofile-use={merged}"


def rewrite(path, bare, recipe):
    """BOLT's profile has samples only at the start of each function, so the rest is cold."""
    before, profile = path.rename(path.with_name("before")), path.with_name("profile")
    symbols = re.findall(r" ([tT]) (\w+)$", run("nm", before), re.MULTILINE)
    profile.write_text("no_lbr\n" + "".join(f"1 {name}{'/1' * (kind == 't')} 0 100\n"
                                            for kind, name in symbols))
    # It does not update the labels in a position-independent table.
    skipped = [] if "-no-pie" in recipe.flags else ["-skip-funcs=.*interpreter.*"]
    for output, *options in [path, "-update-debug-sections"], [bare]:
        run(program_for("bolt"), before, "-o", output, f"-data={profile}", *options, *skipped,
            *recipe.bolt.split())


@functools.cache
def build(recipe):
    """The program with DWARF, and without."""
    if linker := re.search(r"-fuse-ld=(\w+)", recipe.flags):
        harness.need(f"ld.{linker[1]}")
    path = harness.scratch() / "matrix"
    compile_into(path, recipe, *([train(path, recipe)] if recipe.profiled else []))
    bare = path.with_name("bare")
    if recipe.bolt:
        rewrite(path, bare, recipe)
    else:
        run("objcopy", "--strip-debug", path, bare)
    if not re.search(recipe.shows, run("objdump", "-td", "--no-show-raw-insn", path)):
        raise AssertionError(f"{recipe.flags} did not lead to {recipe.shows}")
    return harness.give(path), harness.give(bare)

/* What DWARF and the calling conventions say, without a process: also for arm64, and if damaged. */
#include <sys/mman.h>

#include "arch/register_names.h"
#include "dwarf/close.h"
#include "dwarf/parameters.h"
#include "dwarf/signature.h"
#include "dwarf/variables.h"
#include "elf/functions.h"
#include "elf/internal.h"
#include "elf/sections.h"
#include "elf/symbols.h"
#include "elf/tls.h"
#include "lang/parsed.h"
#include "lang/scopes.h"
#include "resolve/lines.h"
#include "unit/model_program.h"
#include "unit/workshop.h"

#define TOOLS "gcc g++ clang ld.lld dwz"
#define TYPED "\"$DATA/../targets/typed\""
#define ARM64_SP 31
#define ARM64_V0 64

static struct object *build(const char *compiler, const char *source)
{
	workshop_enter(TOOLS);

	FILE *file = fopen("source.c", "we");

	REQUIRE(file && fputs(source, file) >= 0 && fclose(file) == 0);
	REQUIRE(shell("rm -f built; %s -w -fPIC -shared -nostdlib -o built source.c", compiler));
	return workshop_open("built");
}

static uint64_t address_of(struct object *object, const char *name)
{
	struct symbol symbol;

	REQUIRE(object_find_symbol(object, name, &symbol) == 0);
	return symbol.link_address;
}

static void sources_go_by_the_kind(void)
{
	static const struct {
		const char *text, *complaint;
	} cases[] = {
		{"uprobe:f(arg0, name, ns::x, main.y, %rax)", NULL},
		{"uprobe:f(buf, str, hex, str(str), b=buf(buf, hex))", NULL},
		{"uretprobe:f(str(retval + 1), %rdx)", NULL},
		{"line:a.c:1(\"retval\", \"arg0\")", NULL},
		{"uprobe:f(retval)", "only a uretprobe has a retval"},
		{"uprobe:f+4(retval)", "only a uretprobe has a retval"},
		{"uretprobe:f(arg0)", "arguments are gone at a return"},
		{"uretprobe:f(global, entry(name), entry(arg0))", NULL},
		{"line:a.c:1(arg0)", "a line has no argN"},
		{"line:a.c:1(\"open)", "never closed"},
		{"line:a.c:1(\"\")", "1 to 127 bytes"},
		{"uprobe:f(hex(str(a)))", "outermost"},
		{"uprobe:f(a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A,B)", "at most 27"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = {0};
		struct probe_spec *probe = NULL;
		int result = probe_parse(cases[i].text, &probe, &err);

		CHECK(cases[i].complaint ? result == -EINVAL && strstr(err.text, cases[i].complaint)
					 : result == 0,
		      "%s: %s", cases[i].text, err.text);
		probe_free(probe);
	}
}

static void signatures_read_as_c(void)
{
	static const char source[] =
		"struct s; enum e { E }; typedef unsigned size;\n"
		"void a(void) {}\n"
		"const char *b(struct s *p, enum e e, ...) { return 0; }\n"
		"size c(char *const *argv, int (*compare)(const void *, size), int (*m)[3]) {}\n"
		"void (*d(int n))(int) { return 0; }\n";
	static const char *const wanted[][2] = {
		{"a", "void (void)"},
		{"b", "const char *(struct s *p, enum e e, ...)"},
		{"c", "size (char *const *argv, int (*compare)(const void *, size), int (*m)[3])"},
		{"d", "void (*(int n))(int)"},
	};
	static const char *const compilers[] = {"gcc -g", "clang -g -O2", "gcc -g1", "gcc"};

	for (size_t c = 0; c < ARRAY_SIZE(compilers); c++) {
		struct object *object = build(compilers[c], source);

		for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
			AUTO_FREE char *got =
				object_function_signature(object, address_of(object, wanted[i][0]));

			CHECK(c < 2 ? got && !strcmp(got, wanted[i][1]) : !got, "%s: %s",
			      compilers[c], got ? got : "none");
		}
		object_close(object);
	}
}

static uint64_t parameter_value(struct object *object, const char *function, const char *name)
{
	AUTO_VEC struct variables parameters = {0};

	REQUIRE(object_parameters(object, address_of(object, function), &parameters));
	vec_each(parameter, &parameters)
		if (!strcmp(parameter->name, name) && !parameter->value.unreadable[0])
			return model_variable(parameter, 0, parameter->value.size);
	return 0;
}

/* Made static and optimised, the same functions are read from the compiler's own locations. */
static void arm64_agrees_with_the_compiler(void)
{
	static const char source[] =
		"struct three { float x[3]; }; struct big { long w[5]; }; struct two { long a, b; "
		"};\n"
		"#define F(name, ...) LINKAGE struct big name(__VA_ARGS__, long n, double d) \\\n"
		"	{ return (struct big){{n, d, USE_##name}}; }\n"
		"struct __attribute__((aligned(16))) raised { long a, b; };\n"
		"struct inner { _Alignas(16) long a; long b; };\n"
		"enum { USE_floats, USE_even, USE_full, USE_crowded, USE_raised, USE_inner };\n"
		"#define USE_large b.w[0]\n"
		"F(raised, int i, struct raised r)\n"
		"F(inner, int i, struct inner r)\n"
		"F(floats, struct three t, long double q)\n"
		"F(large, struct big b, int i)\n"
		"F(even, int i, __int128 wide)\n"
		"F(full, struct two a, struct two b, struct two c, long l, struct two e)\n"
		"F(crowded, struct three a, struct three b, struct three c)\n";
	static const struct {
		const char *function, *name;
		unsigned number;
		uint64_t offset; /* from the stack pointer */
	} cases[] = {
		{"floats", "n", 0, 0},	     {"floats", "d", ARM64_V0 + 4, 0},
		{"large", "n", 2, 0},	     {"even", "n", 4, 0},
		{"full", "n", ARM64_SP, 16}, {"full", "d", ARM64_V0, 0},
		{"crowded", "n", 0, 0},	     {"crowded", "d", ARM64_SP, 16},
		{"raised", "n", 3, 0},	     {"inner", "n", 4, 0},
	};
	static const char *const options[] = {
		"clang --target=aarch64-linux-gnu -fuse-ld=lld -g -O0 -DLINKAGE=",
		"clang --target=aarch64-linux-gnu -fuse-ld=lld -g -O2 "
		"'-DLINKAGE=static __attribute__((used))'",
	};

	for (size_t o = 0; o < ARRAY_SIZE(options); o++) {
		struct object *object = build(options[o], source);

		for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
			uint64_t wanted = model_register(cases[i].number);

			if (cases[i].number == ARM64_SP)
				wanted = model_memory(wanted + cases[i].offset);
			CHECK(parameter_value(object, cases[i].function, cases[i].name) == wanted,
			      "%s: %s of %s", options[o], cases[i].name, cases[i].function);
		}
		object_close(object);
	}
}

/* Where a parameter after a struct is, does not depend on how DWARF spells the struct. */
static void structs_in_every_spelling(void)
{
	static const char source[] =
		"struct one { long x; }; struct ones { struct one all[2]; };\n"
		"struct grid { int x[2][2]; }; struct mixed { double d; long x; };\n"
		"long ones(struct ones s, long n) { return n; }\n"
		"long grid(struct grid s, long n) { return n; }\n"
		"long mixed(struct mixed s, double d, long n) { return d; }\n";
	static const char *const names[][2] = {{"ones", "n"}, {"grid", "n"}, {"mixed", "d"}};
	static const char *const compilers[] = {
		"clang -O2 -gdwarf-2", "clang -O2 -g -x c++ -fdebug-types-section",
		"gcc -O2 -g -x c++ -fdebug-types-section",
		"gcc -O2 -g", /* for dwz, whose shared units have no language */
	};
	AUTO_FREE char *text = format_new("#ifdef __cplusplus\nextern \"C\" {\n#endif\n%s"
					  "#ifdef __cplusplus\n}\n#endif\n",
					  source);

	for (size_t c = 0; c < ARRAY_SIZE(compilers); c++) {
		struct object *object = build(compilers[c], text);

		if (c + 1 == ARRAY_SIZE(compilers)) {
			object_close(object);
			REQUIRE(shell("cp built twin && dwz -m shared built twin"));
			object = workshop_open("built");
		}

		struct object *plain = build("clang -O2 -g", text);

		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			uint64_t wanted = parameter_value(plain, names[i][0], names[i][1]);
			struct variable got, model;

			object_argument(object, address_of(object, names[i][0]), 2, &got);
			object_argument(plain, address_of(plain, names[i][0]), 2, &model);
			CHECK(wanted &&
				      parameter_value(object, names[i][0], names[i][1]) == wanted &&
				      !strcmp(got.value.unreadable, model.value.unreadable),
			      "%s: %s", compilers[c], names[i][0]);
		}
		object_close(plain);
		object_close(object);
	}
}

/* The linker works out the same distance for the code that reads the variable. */
static void thread_offsets_agree_with_the_linker(void)
{
	static const struct {
		const char *target, *code;
		unsigned int shift;
	} machines[] = {
		{"x86_64", ".long late@tpoff", 0},
		{"i386", ".long late@ntpoff", 0},
		{"aarch64", "movz x0, #:tprel_g0:late", 5},
	};

	workshop_enter(TOOLS);
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		for (unsigned int alignment = 4; alignment <= 64; alignment *= 16) {
			uint64_t offset = 0;

			REQUIRE(shell("echo '.globl _start; _start: %s; .section .tdata, \"awT\";"
				      ".balign %u; .long 1; late: .long 2' >own.s && rm -f own && "
				      "clang --target=%s-linux-gnu -fuse-ld=lld -nostdlib -static "
				      "-o own own.s",
				      machines[i].code, alignment, machines[i].target));

			struct object *object = workshop_open("own");
			struct cursor code = object_cursor_at(object, address_of(object, "_start"));
			uint16_t wanted =
				(uint16_t)(cursor_unsigned(&code, 4) >> machines[i].shift);

			CHECK(!object_thread_offset(object, 4, &offset) &&
				      offset == extend(wanted, 2, true),
			      "%s, aligned to %u", machines[i].target, alignment);
			object_close(object);
		}
}

#ifdef __x86_64__
static void another_convention_is_not_misread(void)
{
	static const char source[] =
		"__attribute__((ms_abi)) long f(long a, long b) { return a * b; }\n";
	static const char *const compilers[] = {"gcc -g -O2", "clang -g -O2", "gcc -g", "clang -g"};
	struct fetch rcx;

	for (size_t c = 0; c < ARRAY_SIZE(compilers); c++) {
		struct object *object = build(compilers[c], source);

		REQUIRE(dialect_register(object_facts(object)->dialect, "rcx", &rcx));
		CHECK(parameter_value(object, "f", "a") == model_fetch(&rcx), "%s", compilers[c]);
		object_close(object);
	}
}
#define MACHINE_TESTS TEST(another_convention_is_not_misread)
#else
#define MACHINE_TESTS
#endif

struct sweep {
	struct object *object;
	struct probe_spec *probes[3];
	size_t readable;
};

static void count_and_free(struct sweep *sweep, int result, struct plan *plan)
{
	REQUIRE(result == 0);
	for (size_t i = 0; i < plan_program(plan)->counts.shown; i++)
		sweep->readable += !field_unavailable(plan->program, &plan->program->fields[i]);
	plan_free(plan);
}

static int plan_function(void *context, const struct function_symbol *function)
{
	struct sweep *sweep = context;
	struct object *object = sweep->object;
	uint64_t start = function->symbol.link_address;
	struct plan plan;

	free(object_function_signature(object, start));
	count_and_free(sweep, plan_at_entry(sweep->probes[0], object, start, &plan, NULL), &plan);
	count_and_free(sweep, plan_at_return(sweep->probes[0], object, start, &plan, NULL), &plan);
	count_and_free(sweep, plan_at_entry(sweep->probes[1], object, start, &plan, NULL), &plan);
	count_and_free(sweep,
		       plan_at_instruction(sweep->probes[1], object,
					   start + function->symbol.size / 2, &plan, NULL),
		       &plan);
	return 0;
}

/* Makes every kind of plan, and returns how many fields can be read. */
static size_t sweep_over(struct object *object)
{
	struct sweep sweep = {.object = object};
	struct sites sites = {0};

	REQUIRE(probe_parse("uprobe:*", &sweep.probes[0], NULL) == 0);
	REQUIRE(probe_parse("uprobe:*(arg0, arg7, n, value, sink, a::sink)", &sweep.probes[1],
			    NULL) == 0);
	REQUIRE(probe_parse("line:*:13", &sweep.probes[2], NULL) == 0);
	REQUIRE(object_each_function(object, NULL, plan_function, &sweep, NULL) == 0);
	REQUIRE(resolve_line(sweep.probes[2], object, &sites, NULL) == 0);
	sites_free(&sites);
	for (size_t i = 0; i < ARRAY_SIZE(sweep.probes); i++)
		probe_free(sweep.probes[i]);
	object_close(object);
	return sweep.readable;
}

static size_t sweep_file(int fd)
{
	struct object *object;

	REQUIRE(object_open_fd(dup(fd), "sample", &object, NULL) == 0);
	return sweep_over(object);
}

static void scribble_on(const char *path, size_t rounds)
{
	AUTO_CLOSE int fd = memfd_create("sample", MFD_CLOEXEC);
	struct object *whole = workshop_open(path);
	uint64_t start = UINT64_MAX, end = 0;
	size_t changed = 0;

	vec_each(section, &whole->sections)
		if (starts_with(section->name, ".debug_")) {
			start = MIN(start, section->header.sh_offset);
			end = MAX(end, section->header.sh_offset + section->header.sh_size);
		}
	REQUIRE(start < end && write(fd, whole->image, whole->size) == (ssize_t)whole->size);

	size_t intact = sweep_file(fd);

	for (size_t round = 0; round < rounds; round++) {
		for (size_t i = 0; i < 4; i++) {
			uint64_t noise = model_scramble(round * 4 + i);
			uint8_t byte = (uint8_t)(noise >> 36);

			REQUIRE(pwrite(fd, &byte, 1, (off_t)(start + noise % (end - start))) == 1);
		}
		changed += sweep_file(fd) != intact;
		REQUIRE(pwrite(fd, whole->image + start, end - start, (off_t)start) > 0);
	}
	CHECK(intact > 10 && changed > rounds / 20, "%s: %zu fields, %zu changes", path, intact,
	      changed);
	object_close(whole);
}

static void damaged_dwarf_is_survived(void)
{
	workshop_enter(TOOLS);
	REQUIRE(shell("gcc -O2 -g -Wno-psabi -o calls " TYPED "/calls.c"));
	REQUIRE(shell("clang -O2 -g -w -o lines " TYPED "/lines.c"));
	scribble_on("calls", 500);
	scribble_on("lines", 1000);
}

static uint64_t nanoseconds_for(size_t count)
{
	struct timespec before, after;

	workshop_enter(TOOLS);
	REQUIRE(shell("seq %zu | sed 's/.*/long f&(long n, char *s) { return n; }/' >many.c && "
		      "rm -f many && clang -g -fPIC -shared -nostdlib -o many many.c",
		      count));
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
	CU_ASSERT(sweep_over(workshop_open("many")) >= 5 * count);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
	return (uint64_t)((after.tv_sec - before.tv_sec) * (int64_t)NS_PER_SECOND + after.tv_nsec -
			  before.tv_nsec);
}

static void time_grows_linearly(void)
{
	uint64_t few = nanoseconds_for(1000), many = nanoseconds_for(10000);

	printf("1,000 functions: %.1f ms, 10,000: %.1f ms ", (double)few / 1e6, (double)many / 1e6);
	CU_ASSERT(many < 35 * few);
}

UNIT_MAIN("variables", TEST(sources_go_by_the_kind), TEST(signatures_read_as_c),
	  TEST(arm64_agrees_with_the_compiler), TEST(structs_in_every_spelling),
	  TEST(thread_offsets_agree_with_the_linker), TEST(damaged_dwarf_is_survived),
	  TEST(time_grows_linearly), MACHINE_TESTS)

/* From probe text to sites and plans, on notes that this program carries itself. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "dwarf/close.h"
#include "elf/internal.h"
#include "elf/open.h"
#include "ir/interpreter.h"
#include "lang/probe.h"
#include "resolve/file_path.h"
#include "resolve/resolve.h"
#include "resolve/suggest.h"
#include "unit.h"

/* Three registers, as operands, as fields and by their numbers in DWARF. */
#if defined(__x86_64__)
#define INT_OPERAND "%edi"
#define BYTE_OPERAND "%dil"
#define POINTER_OPERAND "%rsi"
#define FLOAT_OPERAND "%xmm0"
#define UNKNOWN_OPERAND "nonsense(%rip)"
#define CONSTANT "$"
#define INT_FIELD "%rdi"
#define NARROW_FIELD "%edi"
#define FLOAT_FIELD "%xmm0"
#define FOREIGN_FIELD "%x30"
#define INT_NUMBER 5
#define POINTER_NUMBER 4
#define FLOAT_NUMBER 17
#elif defined(__aarch64__)
#define INT_OPERAND "x0"
#define BYTE_OPERAND "w0"
#define POINTER_OPERAND "x1"
#define FLOAT_OPERAND "v0"
#define UNKNOWN_OPERAND "[x2, :lo12:nonsense]"
#define CONSTANT ""
#define INT_FIELD "%x0"
#define NARROW_FIELD "%w0"
#define FLOAT_FIELD "%v0"
#define FOREIGN_FIELD "%rax"
#define INT_NUMBER 0
#define POINTER_NUMBER 1
#define FLOAT_NUMBER 64
#endif

#define NOTE(address, name, operands)                                               \
	".pushsection .note.stapsdt, \"\", @note\n.balign 4\n.long 8, 2f - 1f, 3\n" \
	".asciz \"stapsdt\"\n1: .quad " address ", 0, 0\n.asciz \"shop\", \"" name  \
	"\", \"" operands "\"\n2: .balign 4\n.popsection\n"
#define TWO "1@" CONSTANT "0 1@" CONSTANT "0 "
#define EIGHT TWO TWO TWO TWO
#define SALE                                                                               \
	"-4@" INT_OPERAND " 8@" POINTER_OPERAND " 8f@" FLOAT_OPERAND " 4@" UNKNOWN_OPERAND \
	" -1@" CONSTANT "-2"

/* clang-format off */
__asm__(".pushsection .text\n.balign 4\n.type till, @function\ntill:\n"
	".Lfirst: nop\n.Lsecond: nop\n.Lthird: nop\n.Lreturn: ret\n.size till, . - till\n.popsection\n"
	NOTE(".Lfirst", "sale__done", SALE)
	NOTE(".Lfirst", "sale__done", SALE)
	NOTE(".Lfirst", "sale__start", "")
	NOTE(".Lsecond", "refund", "1@" BYTE_OPERAND)
	NOTE(".Lthird", "refund", "1@" BYTE_OPERAND " 8@" POINTER_OPERAND)
	NOTE(".Lthird", "inventory", EIGHT EIGHT EIGHT EIGHT "1@" CONSTANT "9")
	NOTE(".Lreturn", "patched", "")
	NOTE("0", "dropped", ""));
/* clang-format on */

static const uint64_t inner = 0x1122334455667788;
static const struct {
	uint64_t bits;
	const uint64_t *pointer;
} outer = {0xf1f2f3f4f5f6f7f8, &inner};

/* The int is -2 under junk, the pointer is to `outer`, and the float is 1.5. */
static uint64_t get_register(void *context, uint16_t number)
{
	const uint64_t registers[FLOAT_NUMBER + 1] = {
		[INT_NUMBER] = 0xabcdabcdfffffffe,
		[POINTER_NUMBER] = (uintptr_t)&outer,
		[FLOAT_NUMBER] = 0x3ff8000000000000,
	};

	(void)context;
	return registers[number];
}

static size_t read_own(void *context, uint64_t address, void *out, size_t size)
{
	(void)context;
	memcpy(out, as_pointer(address), size);
	return size;
}

static const struct site_program *program_of(const struct sites *sites)
{
	return plan_program(&sites->items[0].plan);
}

static uint64_t run(const struct sites *sites, ir_ref ref)
{
	const struct capture_source source = {.get_register = get_register, .read = read_own};
	AUTO_EVALUATION struct evaluation evaluation = {program_of(sites), .hit = &source};
	struct ir_value value = evaluate(&evaluation, ref);

	CU_ASSERT(!value.fault);
	return value.word;
}

static const struct ir_node *node_of(const struct sites *sites, size_t field)
{
	return &program_of(sites)->code.nodes[program_of(sites)->fields[field].value];
}

static const char *why_not(const struct site_spec *site, size_t field)
{
	return field_unavailable(site->plan.program, &site->plan.program->fields[field]);
}

static const char *name_of(const struct sites *sites, size_t field)
{
	return field_name(program_of(sites), &program_of(sites)->fields[field]);
}

/* This program, as if it were mapped from `path`. */
static struct object *open_self(const char *path)
{
	struct object *object = NULL;

	CU_ASSERT_FATAL(object_open_fd(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), path, &object,
				       NULL) == 0);
	return object;
}

#define AUTO_SITES __attribute__((cleanup(sites_free)))

static struct sites resolve_as(const char *text, bool symbols_only)
{
	struct object *object = open_self("/opt/shop-2.so");
	struct sites sites = {0};
	struct probe_spec *probe;

	CU_ASSERT_FATAL(probe_parse(text, &probe, NULL) == 0);
	if (symbols_only)
		probe_restrict_to_symbols(probe);
	CU_ASSERT(probe_bind_path(probe, AT_FDCWD, NULL) == 0);
	CU_ASSERT(probe_resolve(probe, object, &sites, NULL) == 0);
	CU_ASSERT(!symbols_only || !object->debug_info);
	probe_free(probe);
	object_close(object);
	return sites;
}

static struct sites resolve(const char *text)
{
	return resolve_as(text, false);
}

static size_t count_sites(const char *text)
{
	AUTO_SITES struct sites sites = resolve(text);

	return sites.count;
}

static void each_live_note_is_one_site(void)
{
	AUTO_SITES struct sites sites = resolve("shop:sale-*");

	CU_ASSERT_FATAL(sites.count == 2);
	CU_ASSERT_STRING_EQUAL(sites.items[0].name, "shop:sale__done");
	CU_ASSERT_STRING_EQUAL(sites.items[0].function, "till");
	CU_ASSERT_STRING_EQUAL(sites.items[1].name, "shop:sale__start");
	CU_ASSERT_EQUAL(sites.items[0].file_offset, sites.items[1].file_offset);
	CU_ASSERT_EQUAL(count_sites("shop:refund"), 2);
	CU_ASSERT_EQUAL(count_sites("shop:dropped"), 0);
}

static void what_cannot_be_armed_is_refused(void)
{
	AUTO_SITES struct sites patched = resolve("shop:patched");
	AUTO_SITES struct sites all = resolve("shop:inventory");
	AUTO_SITES struct sites one = resolve("shop:inventory(arg32)");

	CU_ASSERT_FATAL(patched.count == 1 && all.count == 1 && one.count == 1);
	CU_ASSERT(patched.items[0].refusal && strstr(patched.items[0].refusal, "no nop"));
	CU_ASSERT(all.items[0].refusal && strstr(all.items[0].refusal, "list the fields"));
	CU_ASSERT(!one.items[0].refusal && run(&one, program_of(&one)->fields[0].value) == 9);
}

static void file_rules_out_other_files(void)
{
	CU_ASSERT_EQUAL(count_sites("usdt:shop:shop:refund"), 2);
	CU_ASSERT_EQUAL(count_sites("usdt:libc:shop:refund"), 0);
	CU_ASSERT_EQUAL(count_sites("usdt:/proc/self/exe:refund"), 2);
}

static void no_list_gives_every_argument(void)
{
	AUTO_SITES struct sites sites = resolve("shop:sale__done");
	AUTO_SITES struct sites none = resolve("shop:sale__done()");

	CU_ASSERT_EQUAL(program_of(&none)->counts.fields, 0);
	CU_ASSERT_FATAL(program_of(&sites)->counts.fields == 5);
	CU_ASSERT_PTR_NOT_NULL(why_not(sites.items, 3));
	CU_ASSERT_STRING_EQUAL(name_of(&sites, 4), "arg4");
	CU_ASSERT_EQUAL(run(&sites, program_of(&sites)->fields[4].value), (uint64_t)-2);
}

static void expressions_have_a_value_and_a_type(void)
{
	static const struct {
		const char *text;
		enum sdtrace_type type;
		uint8_t size;
		uint64_t value;
	} cases[] = {
		{"arg0", SDTRACE_TYPE_SIGNED, 4, (uint64_t)-2},
		{"arg0 + 5 - 0x1", SDTRACE_TYPE_SIGNED, 8, 2},
		{"u32(arg0) + 2", SDTRACE_TYPE_UNSIGNED, 8, 0x100000000},
		{"u64(arg0) + 3", SDTRACE_TYPE_UNSIGNED, 8, 1},
		{"u8(arg0)", SDTRACE_TYPE_UNSIGNED, 1, 0xfe},
		{"i16(u8(arg0))", SDTRACE_TYPE_SIGNED, 2, 0xfe},
		{"hex(arg0)", SDTRACE_TYPE_POINTER, 4, 0xfffffffe},
		{"hex(arg4)", SDTRACE_TYPE_POINTER, 1, 0xfe},
		{"*arg1", SDTRACE_TYPE_UNSIGNED, 8, 0xf1f2f3f4f5f6f7f8},
		{"*arg1 + 1", SDTRACE_TYPE_UNSIGNED, 8, 0xf1f2f3f4f5f6f7f9},
		{"**(arg1 + 8)", SDTRACE_TYPE_UNSIGNED, 8, 0x1122334455667788},
		{"i8(*(arg1 + 1))", SDTRACE_TYPE_SIGNED, 1, (uint64_t)-9},
		{"u16(**(arg1 + 8))", SDTRACE_TYPE_UNSIGNED, 2, 0x7788},
		{"f32(*arg1)", SDTRACE_TYPE_FLOAT, 4, 0xf5f6f7f8},
		{"f32(arg0)", SDTRACE_TYPE_FLOAT, 4, 0xfffffffe},
		{"f32(arg2)", SDTRACE_TYPE_FLOAT, 8, 0x3ff8000000000000},
		{"u64(arg2)", SDTRACE_TYPE_UNSIGNED, 8, 0x3ff8000000000000},
		{INT_FIELD, SDTRACE_TYPE_UNSIGNED, 8, 0xabcdabcdfffffffe},
		{NARROW_FIELD, SDTRACE_TYPE_UNSIGNED, 4, 0xfffffffe},
		{"f64(" FLOAT_FIELD ")", SDTRACE_TYPE_FLOAT, 8, 0x3ff8000000000000},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[80];

		snprintf(text, sizeof(text), "shop:sale__done(%s)", cases[i].text);

		AUTO_SITES struct sites sites = resolve(text);
		const struct field *field = program_of(&sites)->fields;
		bool right = !why_not(sites.items, 0) && field->type == cases[i].type &&
			     field->size == cases[i].size &&
			     run(&sites, field->value) == cases[i].value;

		if (!right)
			printf("\n  %s", text);
		CU_ASSERT(right);
	}
}

/* A wider read could cross into a page that is not there. */
static void a_cast_sets_the_width_that_is_read(void)
{
	AUTO_SITES struct sites sites = resolve("shop:sale__done(u8(*arg1))");

	CU_ASSERT(node_of(&sites, 0)->op == IR_LOAD && node_of(&sites, 0)->size == 1);
}

static void strings_and_buffers_carry_their_length(void)
{
	AUTO_SITES struct sites sites =
		resolve("shop:sale__done(str( arg1 ), s = str(arg1, arg0), buf(arg1 + 8, 3))");
	const struct field *fields = program_of(&sites)->fields;
	const struct ir_node *cut = node_of(&sites, 1), *buffer = node_of(&sites, 2);

	CU_ASSERT_STRING_EQUAL(name_of(&sites, 0), "str(arg1)");
	CU_ASSERT(fields[0].type == SDTRACE_TYPE_STRING && !node_of(&sites, 0)->operands[1]);
	CU_ASSERT_STRING_EQUAL(name_of(&sites, 1), "s");
	CU_ASSERT(cut->kinds[1] == IR_SIGNED && run(&sites, cut->operands[1]) == (uint64_t)-2);
	CU_ASSERT(fields[2].type == SDTRACE_TYPE_BYTES && !buffer->ends_at_nul);
	CU_ASSERT(run(&sites, buffer->operands[0]) == (uintptr_t)&outer.pointer &&
		  run(&sites, buffer->operands[1]) == 3);
}

static void one_bad_operand_costs_one_field(void)
{
	static const char *const reasons[] = {"no arg5",  "nonsense",
					      "nonsense", "float",
					      "float",	  ("no register " FOREIGN_FIELD)};
	AUTO_SITES struct sites sites = resolve(
		"shop:sale__done(arg5, *arg3, str(arg1, arg3), arg2 & 1, str(arg2), " FOREIGN_FIELD
		", arg0)");
	AUTO_SITES struct sites refunds = resolve("usdt:/proc/self/exe:shop:refund(arg1)");

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		CU_ASSERT(why_not(sites.items, i) && strstr(why_not(sites.items, i), reasons[i]));
	CU_ASSERT_PTR_NULL(why_not(sites.items, ARRAY_SIZE(reasons)));
	CU_ASSERT_PTR_NOT_NULL(why_not(&refunds.items[0], 0));
	CU_ASSERT_PTR_NULL(why_not(&refunds.items[1], 0));
}

static void check_sentence(const struct error *err, const char *words)
{
	if (!strstr(err->text, words))
		printf("\n  %s", err->text);
	CU_ASSERT_PTR_NOT_NULL(strstr(err->text, words));
}

#define FUNCTION(name) ".type " name ", @function\n" name ": ret\n.size " name ", . - " name "\n"

/* clang-format off */
__asm__(".pushsection .text\n.balign 4\n"
	".globl lend, lend.constprop.0, _Z4lendm\n.weak lend_weakly\n"
	".globl lend_quietly\n.hidden lend_quietly\n"
	FUNCTION("lend") FUNCTION("lend.constprop.0") FUNCTION("_Z4lendm")
	FUNCTION("lend_weakly") FUNCTION("lend_quietly") FUNCTION("lend_privately")
	".popsection\n");
/* clang-format on */

static void a_probe_can_be_kept_to_global_symbols(void)
{
	static const struct {
		const char *text;
		size_t usual, restricted;
	} cases[] = {
		{"uprobe:lend(arg0)", 3, 1},   {"uretprobe:lend(entry(arg0), retval)", 6, 2},
		{"uprobe:_Z4lend?", 1, 1},     {"uprobe:lend_weakly", 1, 1},
		{"uprobe:lend_quietly", 1, 1}, {"uprobe:lend_privately", 1, 0},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SITES struct sites usual = resolve(cases[i].text);
		AUTO_SITES struct sites restricted = resolve_as(cases[i].text, true);

		CU_ASSERT_EQUAL(usual.count, cases[i].usual);
		CU_ASSERT_EQUAL(restricted.count, cases[i].restricted);
	}
}

static void check_bind(const char *text, int code, const char *words)
{
	AUTO_CLOSE int directory = open("/proc/self", O_PATH | O_CLOEXEC);
	struct error err = {0};
	struct probe_spec *probe;

	CU_ASSERT_FATAL(probe_parse(text, &probe, NULL) == 0);
	struct object_cache cache = {0};

	CU_ASSERT_EQUAL(probe_check_path(probe, directory, &cache, &err), -code);
	object_cache_clear(&cache);
	check_sentence(&err, words);
	probe_free(probe);
}

static void a_path_is_checked_at_once(void)
{
	check_bind("usdt:./fd:a:b", ENOEXEC, "not a regular file");
	check_bind("usdt:./missing:a:b", ENOENT, "./missing");
	check_bind("usdt:./exe:shop:refunds", ENOENT, "the nearest is shop:refund");
	check_bind("usdt:./exe:shop:refund(str(arg0, arg2))", EINVAL, "column 34 ");
	check_bind("usdt:./exe:shop:sale__start(arg0)", EINVAL, "no arguments");
}

static void check_explanation(const struct known_names *names, const char *text, const char *words)
{
	struct error err = {0};
	struct probe_spec *probe;

	CU_ASSERT_FATAL(probe_parse(text, &probe, NULL) == 0);
	CU_ASSERT_EQUAL(probe_explain_no_match(probe, names, &err), -ENOENT);
	check_sentence(&err, words);
	probe_free(probe);
}

static void no_match_offers_the_nearest(void)
{
	struct object *object = open_self("/opt/shop-2.so");
	struct known_names names = {0};

	check_explanation(&names, "a:b", "no markers at all");
	CU_ASSERT(known_names_add(&names, object, NULL) == 0);
	object_close(object);
	check_explanation(&names, "shop:sale_done",
			  "matches shop:sale_done; the nearest is shop:sale__done");
	check_explanation(&names, "shop:sale",
			  "the nearest are shop:sale__done and shop:sale__start");
	check_explanation(&names, "SHOP:Refund", "the nearest is shop:refund");
	check_explanation(&names, "store:inv*", "the nearest is shop:inventory");
	check_explanation(&names, "usdt:libc:shop:refund", "but the marker is in shop-2.so");
	check_explanation(&names, "usdt:shap:a:b",
			  "no mapped file matches shap; the nearest is shop-2.so");
	known_names_free(&names);
}

UNIT_MAIN("probe sites", TEST(each_live_note_is_one_site), TEST(what_cannot_be_armed_is_refused),
	  TEST(file_rules_out_other_files), TEST(no_list_gives_every_argument),
	  TEST(expressions_have_a_value_and_a_type), TEST(a_cast_sets_the_width_that_is_read),
	  TEST(strings_and_buffers_carry_their_length), TEST(one_bad_operand_costs_one_field),
	  TEST(a_probe_can_be_kept_to_global_symbols), TEST(a_path_is_checked_at_once),
	  TEST(no_match_offers_the_nearest))

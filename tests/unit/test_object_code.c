/* The shape of code, against what the compiler's own labels and binutils say. */
#include <inttypes.h>

#include "base/map.h"
#include "dwarf/close.h"
#include "elf/eh_frame.h"
#include "elf/entry_points.h"
#include "elf/sdt_notes.h"
#include "elf/symbols.h"
#include "unit/workshop.h"

#define TOOLS "g++ ld.gold ld.lld ld.mold nm readelf strip"

static const char *const layouts[] = {
	"-fPIC -shared",
	"-fPIC -shared -fuse-ld=gold",
	"-fPIC -shared -fuse-ld=lld", /* leaves zeroes where a relocation will write */
	"-fPIC -shared -fuse-ld=mold",
	"-fPIC -shared -fuse-ld=lld -Wl,--pack-dyn-relocs=relr",
	"-fPIC -shared -fuse-ld=lld -Wl,-z,rel",
	"-fno-pie -no-pie",
	"-fno-pie -static",
};

/*
 * Builds `full`, which keeps the compiler's labels; `bare`, with no symbols; `headless`, with no
 * section headers either; and `truth`, the addresses of landing pads and of labels held in data.
 */
static void build(const char *layout)
{
	workshop_enter(TOOLS);
	REQUIRE(shell(
		"set -- %s; [ -e code$1.s ] || g++ -O2 $1 -S -o code$1.s \"$DATA/entries.cc\"\n"
		"awk '/\\.uleb128 \\.L[0-9]+-/ || /\\.(quad|xword)\\t\\.L[0-9]+$/ "
		"{ sub(/-.*/, \"\", $2); print $2 }' code$1.s | sort -u > labels &&"
		"{ cat code$1.s; sed 's/\\.L\\(.*\\)/.set truth_\\1, .L\\1/' labels; } > named.s &&"
		"g++ \"$@\" -o full named.s && strip -o bare full && cp bare headless &&"
		"for at in 40 44 60; do head -c4 /dev/zero | "
		"dd of=headless bs=1 seek=$at conv=notrunc status=none; done &&"
		"nm full | awk '/ truth_/ { print $1 }' > truth",
		layout));
}

static bool read_hex(FILE *file, uint64_t *out)
{
	char word[32];

	if (fscanf(file, "%31s", word) != 1)
		return false;
	*out = strtoull(word, NULL, 16);
	return true;
}

static void collect(void *context, uint64_t link_address)
{
	REQUIRE(map_put(context, link_address, context));
}

static void check_entry_points(const char *layout, const char *path)
{
	struct object *object = workshop_open(path);
	AUTO_MAP struct map found = {0};
	FILE *truth = fopen("truth", "re");
	struct error err = {0};
	size_t count = 0;

	REQUIRE(truth);
	CHECK(object_each_entry_point(object, collect, &found, &err) == 0, "%s: %s", layout,
	      err.text);
	for (uint64_t link_address; read_hex(truth, &link_address); count++)
		CHECK(map_get(&found, link_address), "%s, %s: %" PRIx64, layout, path,
		      link_address);
	CHECK(count >= 6, "%s: only %zu labels", layout, count);
	fclose(truth);
	object_close(object);
}

/* Too many would be safe, but would turn jumps into breakpoints. */
static void check_few_false_entries(const char *layout)
{
	struct object *full = workshop_open("full"), *bare = workshop_open("bare");
	AUTO_MAP struct map found = {0};
	struct symbol function;
	size_t inside = 0;

	REQUIRE(object_find_symbol(full, "interprets", &function) == 0);
	REQUIRE(object_each_entry_point(bare, collect, &found, NULL) == 0);
	for (uint64_t i = 0; i < function.size; i++)
		inside += map_get(&found, function.link_address + i) != NULL;
	CHECK(inside >= 4 && inside <= 6, "%s: %zu entries", layout, inside);
	object_close(full);
	object_close(bare);
}

static void landing_pads_and_labels_are_entry_points(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		build(layouts[i]);
		check_entry_points(layouts[i], "bare");
		check_few_false_entries(layouts[i]);
		if (!strstr(layouts[i], "-static"))
			check_entry_points(layouts[i], "headless");
	}

	/* A static program has no header that leads to its unwind table. */
	struct object *object = workshop_open("headless");
	AUTO_MAP struct map found = {0};

	CU_ASSERT(object_each_entry_point(object, collect, &found, NULL) < 0);
	object_close(object);
}

static void check_ranges(const char *path)
{
	struct object *object = workshop_open(path);
	FILE *truth = fopen("ranges", "re");
	struct code_range range, first, last;
	size_t count = 0;

	REQUIRE(truth);
	for (; read_hex(truth, &range.start) && read_hex(truth, &range.end); count++)
		CHECK(range.start == range.end ||
			      (object_code_range(object, range.start, &first) &&
			       object_code_range(object, range.end - 1, &last) &&
			       first.start == range.start && first.end == range.end &&
			       last.start == range.start),
		      "%s: %" PRIx64, path, range.start);
	CU_ASSERT(count >= 4);
	CU_ASSERT_FALSE(object_code_range(object, 1, &range));
	fclose(truth);
	object_close(object);
}

static void list_ranges(const char *path)
{
	REQUIRE(shell("readelf -wN -wf %s | sed -n 's/.* FDE .*pc=\\(.*\\)\\.\\./\\1 /p' > ranges",
		      path));
}

static void ranges_agree_with_readelf(void)
{
	build(layouts[0]);
	list_ranges("bare");
	check_ranges("bare");
	check_ranges("headless");

	REQUIRE(shell("cp \"$(ldd full | awk '/libstdc/ { print $3 }')\" large"));
	list_ranges("large");
	check_ranges("large");
}

static void ranges_fall_back_on_symbols(void)
{
	build(layouts[0]);
	REQUIRE(shell("echo 'int one(int n) { return n + 1; } int two(int n) { return n * n; }"
		      "int three(void) { return 3; } int four(void) { return 4; }' | "
		      "gcc -xc -fno-asynchronous-unwind-tables -nostdlib -shared -o plain - &&"
		      "nm -S plain | while read at size kind name; do [ $kind != T ] || "
		      "printf '%%s %%x\\n' $at $((0x$at + 0x$size)); done > ranges"));
	check_ranges("plain");
}

static void a_damaged_exception_table_is_an_error(void)
{
	build(layouts[0]);
	REQUIRE(shell("objcopy -O binary -j .gcc_except_table bare table && tr -c '' '\\7' < table "
		      "> junk &&"
		      "objcopy --update-section .gcc_except_table=junk bare damaged"));

	struct object *object = workshop_open("damaged");
	AUTO_MAP struct map found = {0};
	struct error err = {0};

	CU_ASSERT_EQUAL(object_each_entry_point(object, collect, &found, &err), -EBADMSG);
	CU_ASSERT_PTR_NOT_NULL(strstr(err.text, "exception table"));
	object_close(object);
}

static void symbols_agree_with_nm(void)
{
	build(layouts[0]);
	REQUIRE(shell("nm -D --defined-only bare | awk '{ print $1, $3 }' > names"));

	static const char *const paths[] = {"full", "bare", "headless"};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct object *object = workshop_open(paths[i]);
		FILE *names = fopen("names", "re");
		struct symbol symbol;
		char name[512];

		REQUIRE(names);
		/* Often enough to be answered both with and without the index. */
		for (int round = 0; round < 4; round++, rewind(names))
			for (uint64_t at;
			     read_hex(names, &at) && fscanf(names, "%511s", name) == 1;)
				CHECK(object_find_symbol(object, name, &symbol) == 0 &&
					      symbol.link_address == at && symbol.exported,
				      "%s: %s", paths[i], name);
		CU_ASSERT_EQUAL(object_find_symbol(object, "__cxa_throw", &symbol), -ENOENT);
		REQUIRE(object_find_symbol(object, "catches", &symbol) == 0);
		REQUIRE(object_function_at(object, symbol.link_address + symbol.size - 1, &symbol));
		CU_ASSERT_STRING_EQUAL(symbol.name, "catches");
		fclose(names);
		object_close(object);
	}
}

#ifdef __x86_64__ /* the operands are x86's, and so must the assembler be */

/* The linker resolves the operand's relocation too, in a word of data. */
static void check_relocated_operand(const char *flags, const char *expression,
				    const char *operand_text)
{
	REQUIRE(shell("printf '%%s\\n' '.globl _start, truth, plain, mine' "
		      "'.weak other' '_start: call other@PLT' .data "
		      "'truth: .long %s' 'plain: .long _GLOBAL_OFFSET_TABLE_ - .' "
		      "'.section .tdata, \"awT\"' '.balign 64' '.long 1' 'mine: .long 2' "
		      "'.section .tbss, \"awT\", @nobits' '.zero 77' | "
		      "gcc -xassembler -nostdlib -Wa,--noexecstack %s -o relocated -",
		      expression, flags));

	struct object *object = workshop_open("relocated");
	struct operand operand;
	struct symbol symbol;
	int32_t truth;
	size_t size;

	REQUIRE(object_find_symbol(object, "truth", &symbol) == 0);
	memcpy(&truth, object_bytes(object, symbol.link_address, &size), sizeof(truth));
	object_parse_operand(object, operand_text, strlen(operand_text), &operand);
	CHECK(!operand.unreadable[0] && operand.fetch.offset == truth &&
		      !operand.fetch.add_load_bias,
	      "%s, %s: %" PRId64 ", not %d %s", flags, expression, operand.fetch.offset, truth,
	      operand.unreadable);
	object_close(object);
}

static void relocated_operands_agree_with_the_linker(void)
{
	static const char *const thread_flags[] = {"-pie", "-static", "-pie -fuse-ld=lld"};
	static const char *const got_flags[] = {"-m32 -pie -Wl,-E", "-m32 -pie -Wl,-E -s",
						"-m32 -shared -s -Wl,-Bsymbolic,-z,now",
						"-m32 -pie -Wl,-E -s -fuse-ld=lld"};

	workshop_enter(TOOLS);
	for (size_t i = 0; i < ARRAY_SIZE(thread_flags); i++)
		check_relocated_operand(thread_flags[i], "mine@tpoff", "4@%fs:mine@tpoff");
	check_relocated_operand("-m32 -static", "mine@ntpoff", "4@%gs:mine@ntpoff");
	for (size_t i = 0; i < ARRAY_SIZE(got_flags); i++)
		check_relocated_operand(got_flags[i], "plain@GOTOFF", "4@plain@GOTOFF(%ebx)");
}

#define MACHINE_TESTS TEST(relocated_operands_agree_with_the_linker)
#else
#define MACHINE_TESTS
#endif

UNIT_MAIN("object code", TEST(landing_pads_and_labels_are_entry_points),
	  TEST(ranges_agree_with_readelf), TEST(ranges_fall_back_on_symbols),
	  TEST(a_damaged_exception_table_is_an_error), TEST(symbols_agree_with_nm), MACHINE_TESTS)

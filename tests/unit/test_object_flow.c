/* Frames, pointers and Go's functions, against readelf. */
#include <inttypes.h>

#include "dwarf/close.h"
#include "dwarf/frame_address.h"
#include "elf/go.h"
#include "elf/pointers.h"
#include "elf/symbols.h"
#include "resolve/functions.h"
#include "unit/workshop.h"

#define TOOLS "gcc readelf awk"

static uint64_t address_of(struct object *object, const char *name)
{
	struct symbol symbol;

	REQUIRE(object_find_symbol(object, name, &symbol) == 0);
	return symbol.link_address;
}

/* Reads a line of a hexadecimal number and a word. */
static bool read_row(FILE *file, uint64_t *number, char word[256])
{
	char line[256], *rest;

	if (!fgets(line, sizeof(line), file))
		return false;
	*number = strtoull(line, &rest, 16);
	snprintf(word, 256, "%.*s", (int)strcspn(rest + 1, "\n"), rest + 1);
	return true;
}

static void check_frames(const char *path, size_t at_least)
{
	struct object *object = workshop_open(path);
	char rule[256], names[128][256] = {0};
	uint64_t link_address;
	size_t count = 0;

	/* The rows of each FDE that lie within it. */
	REQUIRE(shell(
		"readelf -wF -wN %s | awk '/ CIE/ {end = \"\"} / FDE/ {end = substr($NF, "
		"index($NF, \"..\") + 2)} $2 ~ /^exp|[+]/ && $1 \"\" < end {print $1, $2}' >rows",
		path));

	FILE *rows = fopen("rows", "re");

	for (; read_row(rows, &link_address, rule); count++) {
		char *plus = strchr(rule, '+');
		uint16_t number = 0;
		int64_t offset = 0;
		bool found = object_frame_address(object, link_address, &number, &offset);

		CHECK(found == (plus != NULL) && (!plus || offset == strtoll(plus, NULL, 10)),
		      "%s at %#" PRIx64 ": %s", path, link_address, rule);
		if (!plus || number >= ARRAY_SIZE(names))
			continue;
		/* One number always goes with one of readelf's names. */
		*plus = '\0';
		CHECK(!names[number][0] || !strcmp(names[number], rule), "%s is %d", rule, number);
		memcpy(names[number], rule, sizeof(rule));
	}
	CHECK(count >= at_least, "%s has %zu rows", path, count);
	CU_ASSERT(!object_frame_address(object, 1, &(uint16_t){0}, &(int64_t){0}));
	fclose(rows);
	object_close(object);
}

static void frames_agree_with_readelf(void)
{
	workshop_enter(TOOLS);
	REQUIRE(shell("gcc -O2 -static -o static \"$DATA/pointers.c\" && gcc -O0 -g -o debug_frame "
		      "-fno-asynchronous-unwind-tables -fno-unwind-tables \"$DATA/pointers.c\""));
	check_frames("static", 1000);
	check_frames("debug_frame", 10);
}

static bool has_slot(struct object *object, uint64_t link_address, const char *word)
{
	const struct function_slot *slots;
	size_t count;

	REQUIRE(object_function_slots(object, &slots, &count, NULL) == 0);
	for (size_t i = 0; i < count; i++)
		if (slots[i].link_address == link_address)
			return slots[i].symbol ? !strcmp(slots[i].symbol, word)
					       : slots[i].resolver == strtoull(word, NULL, 16);
	return false;
}

/* On aarch64, a program at a fixed address takes its PLT stub for a library function's address. */
static bool is_linked_directly(const char *flags)
{
#ifdef __aarch64__
	if (strstr(flags, "-no-pie"))
		return true;
#endif
	return strstr(flags, "static");
}

static void check_pointers(const char *flags)
{
	REQUIRE(shell(
		"gcc -O1 %s -o pointers \"$DATA/pointers.c\" && readelf -rW pointers | awk "
		"'/IRELATIVE/ {print $1, $4} /JUMP_SLOT/ {sub(/@.*/, \"\", $5); print $1, $5}'"
		" >rows",
		flags));

	struct object *object = workshop_open("pointers");
	FILE *rows = fopen("rows", "re");
	uint64_t slot, target;
	size_t count = 0;
	char word[256];

	for (; read_row(rows, &slot, word); count++)
		CHECK(has_slot(object, slot, word) && !object_pointer_at(object, slot, &target),
		      "%s: %s", flags, word);
	CHECK(count >= 2, "%s", flags);
	CHECK(object_pointer_at(object, address_of(object, "to_local"), &target) &&
		      target == address_of(object, "local"),
	      "%s", flags);
	CHECK(object_pointer_at(object, address_of(object, "to_global"), &target) &&
		      target == address_of(object, "global"),
	      "%s", flags);
	CHECK(!object_pointer_at(object, address_of(object, "to_nothing"), &target), "%s", flags);
	slot = address_of(object, "to_library");
	CHECK(is_linked_directly(flags) ||
		      (has_slot(object, slot, "puts") && !object_pointer_at(object, slot, &target)),
	      "%s", flags);
	CU_ASSERT(!object_is_go(object));
	fclose(rows);
	object_close(object);
}

static void pointers_agree_with_readelf(void)
{
	static const char *const builds[] = {"-pie -fPIE",    "-no-pie",
					     "-shared -fPIC", "-static",
					     "-static-pie",   "-Wl,-z,pack-relative-relocs"};

	workshop_enter(TOOLS);
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++)
		check_pointers(builds[i]);
}

static size_t count_matches(struct object *object, const char *text)
{
	AUTO_VEC struct function_matches matches = {0};
	struct probe_spec *probe;

	REQUIRE(probe_parse(text, &probe, NULL) == 0);
	CU_ASSERT(function_symbols_match(probe, object, &matches, NULL, NULL) == 0);
	probe_free(probe);
	return matches.count;
}

static void go_is_told_from_its_assembly_and_c(void)
{
	workshop_enter(TOOLS);
	if (!shell("command -v go >/dev/null"))
		exit(CU_get_number_of_failures() ? 1 : WORKSHOP_SKIP);
	REQUIRE(shell("GOCACHE=$PWD/cache GOPATH=$PWD/go GOPROXY=off GOTOOLCHAIN=local "
		      "CGO_ENABLED=1 go build -o mixed \"$DATA/mixed.go\""));

	struct object *object = workshop_open("mixed");

	CU_ASSERT(object_is_go(object));
	CU_ASSERT(object_has_go_convention(object, address_of(object, "main.(*T).Get")));
	CU_ASSERT(object_has_go_convention(object, address_of(object, "main.cold") + 1));
	CU_ASSERT(!object_has_go_convention(object, address_of(object, "runtime.goexit.abi0")));
	CU_ASSERT(!object_has_go_convention(object, address_of(object, "from_c")));
	CU_ASSERT(!object_has_go_convention(object, address_of(object, "main")));
	/* By a scan at first, and then by the index. */
	for (int round = 0; round < 4; round++) {
		CU_ASSERT_EQUAL(count_matches(object, "uprobe:main.(*T).Get"), 1);
		CU_ASSERT_EQUAL(count_matches(object, "uprobe:main.(*).Get"), 2);
		CU_ASSERT_EQUAL(count_matches(object, "uprobe:main.cold"), 1);
		CU_ASSERT_EQUAL(count_matches(object, "uprobe:main"), 1);
		CU_ASSERT_EQUAL(count_matches(object, "uprobe:runtime.etext"), 0);
	}
	object_close(object);
	check_frames("mixed", 1000);
}

UNIT_MAIN("object flow", TEST(frames_agree_with_readelf), TEST(pointers_agree_with_readelf),
	  TEST(go_is_told_from_its_assembly_and_c))

/* decode() against objdump, over all of the C library's code and some that it lacks. */
#include <dlfcn.h>
#include <inttypes.h>

#include "arch/x86_64/machine.h"
#include "base/cursor.h"
#include "unit/workshop.h"

#define EVEX 0x62
#define MOST_COMPLAINTS 20

/* One line of objdump: "ADDRESS:\tBYTES\tTEXT", with "# ADDRESS" after a rip-relative operand. */
struct listed {
	uint64_t address;
	uint8_t bytes[INSTRUCTION_MAX];
	size_t length;
	const char *text;
};

struct totals {
	size_t instructions, evex, rip_relative, branches, wrong;
};

static bool parse_line(char *line, struct listed *out)
{
	char *at;

	*out = (struct listed){.address = strtoull(line, &at, 16)};
	/* What follows an instruction in memory must not matter. */
	memset(out->bytes, 0x25, sizeof(out->bytes));
	if (strncmp(at, ":\t", 2) != 0 || !(out->text = strchr(at + 2, '\t')))
		return false;
	for (at += 2; *at != ' ' && *at != '\t'; at++)
		out->bytes[out->length++] = (uint8_t)strtoul(at, &at, 16);
	return true;
}

/* Where objdump says that a direct branch goes, or 0. */
static uint64_t listed_target(const char *text)
{
	const char *end = strstr(text, " <"), *start = end;

	if (!end || strchr(text, '#'))
		return 0;
	while (start[-1] != ' ')
		start--;
	return strtoull(start, NULL, 16);
}

/* Returns what differs, or NULL. */
static const char *compare(struct decoder *decoder, const struct listed *listed)
{
	const char *comment = strstr(listed->text, "# ");
	struct instruction got, cut;

	if (!decode(decoder, listed->bytes, sizeof(listed->bytes), listed->address, &got))
		return "not decoded";
	if (got.length != listed->length || memcmp(got.bytes, listed->bytes, got.length) != 0)
		return "length";
	if (decode(decoder, listed->bytes, listed->length - 1, listed->address, &cut))
		return "decoded without its last byte";
	if (got.target != listed_target(listed->text))
		return "branch target";
	if (!got.encoding[RIP_DISTANCE_AT] != !comment)
		return "whether it is rip-relative";
	if (comment && got.near != strtoull(comment + 2, NULL, 16))
		return "rip-relative target";
	return NULL;
}

static struct totals compare_file(const char *path)
{
	struct totals totals = {0};
	struct decoder *decoder;
	struct listed listed;
	struct error err;
	char line[1024];

	REQUIRE(shell("objdump -d --insn-width=%d '%s' >listing", INSTRUCTION_MAX, path));
	REQUIRE(decoder_new(&decoder, &err) == 0);

	FILE *listing = fopen("listing", "re");

	REQUIRE(listing);
	while (fgets(line, sizeof(line), listing)) {
		if (!parse_line(line, &listed))
			continue;

		const char *difference = compare(decoder, &listed);

		totals.instructions++;
		totals.evex += listed.bytes[0] == EVEX;
		totals.rip_relative += strstr(listed.text, "(%rip)") != NULL;
		totals.branches += listed_target(listed.text) != 0;
		if (difference && totals.wrong++ < MOST_COMPLAINTS)
			fprintf(stderr, "%s: %s", difference, line);
	}
	fclose(listing);
	decoder_free(decoder);
	printf("%zu instructions: %zu EVEX, %zu rip-relative, %zu branches ... ",
	       totals.instructions, totals.evex, totals.rip_relative, totals.branches);
	return totals;
}

static void all_of_libc(void)
{
	Dl_info library;

	workshop_enter("objdump as");
	/* A sanitizer replaces many of its functions, but not this one. */
	REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));

	struct totals totals = compare_file(library.dli_fname);

	CU_ASSERT_EQUAL(totals.wrong, 0);
	CU_ASSERT(totals.instructions > 100000 && totals.evex > 1000);
	CU_ASSERT(totals.rip_relative > 1000 && totals.branches > 10000);
}

static void rare_encodings(void)
{
	workshop_enter("objdump as");
	REQUIRE(shell("as -o rare.o \"$DATA/encodings.s\""));

	struct totals totals = compare_file("rare.o");

	CU_ASSERT_EQUAL(totals.wrong, 0);
	CU_ASSERT(totals.evex > 10 && totals.rip_relative > 30);
}

static void add_hash(void *context, uint64_t address)
{
	*(uint64_t *)context += address * address * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static void add_branch_hash(void *context, uint64_t from, uint64_t target)
{
	(void)from;
	add_hash(context, target);
}

static void add_other_hash(void *context, uint64_t address)
{
	add_hash(context, ~address);
}

/* The scan works in blocks. At every size and alignment it sees what a look at each byte does. */
static void the_scan_misses_nothing_between_blocks(void)
{
	static const uint8_t likely[] = {0xe8, 0xe9, 0x0f, 0x0f, 0x84, 0x48, 0x8d, 0x05, 0x3d};
	uint8_t code[400] = {0};
	unsigned int seed = 1;

	for (size_t round = 0; round < 5000; round++) {
		size_t size = round % 390;
		uint64_t found = 0, truth = 0;

		memset(code, 0, sizeof(code));
		for (size_t i = 0; i < size; i++)
			code[i] = likely[(size_t)rand_r(&seed) % sizeof(likely)];
		for (size_t i = 0; i + 5 <= size; i++) {
			const uint8_t *at = code + i;

			if (at[0] == 0xe8 || at[0] == 0xe9)
				add_hash(&truth, i + 5 + (uint64_t)read_i32(at + 1));
			if (at[0] == 0x0f && at[1] >> 4 == 8)
				add_hash(&truth, i + 6 + (uint64_t)read_i32(at + 2));
			if (at[0] == 0x48 && at[1] == 0x8d && (at[2] == 0x05 || at[2] == 0x3d))
				add_other_hash(&truth, i + 7 + (uint64_t)read_i32(at + 3));
		}
		code_scan_references(
			code, size, 0,
			&(struct reference_visitor){add_branch_hash, add_other_hash, &found});
		REQUIRE(found == truth);
	}
}

UNIT_MAIN("decode", TEST(all_of_libc), TEST(rare_encodings),
	  TEST(the_scan_misses_nothing_between_blocks))

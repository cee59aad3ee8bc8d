/* A scan of a file's code in windows finds what a scan of the whole does. */
#include "arch/code.h"
#include "dwarf/close.h"
#include "elf/object.h"
#include "elf/open.h"
#include "elf/resident.h"
#include "unit/workshop.h"

/* Five megabytes of calls, so that one lies across each window's end or right at it. */
#ifdef __x86_64__
#define CALLS ".fill 1048576, 5, 0xe8"
#else
#define CALLS ".fill 1310720, 4, 0x94000001"
#endif

__asm__(".pushsection .text\n.balign 4\n" CALLS "\n.popsection");

struct seen {
	uint8_t *bits; /* for each byte of code, whether a branch was found there */
	uint64_t start;
	size_t count;
};

static void see(void *context, uint64_t from, uint64_t target)
{
	struct seen *seen = context;

	(void)target;
	seen->count += !seen->bits[from - seen->start];
	seen->bits[from - seen->start] = 1;
}

static void ignore(void *context, uint64_t address)
{
	(void)context;
	(void)address;
}

static void windows_cover_the_code_and_cut_no_branch(void)
{
	struct object *object;

	REQUIRE(object_open("/proc/self/exe", &object, NULL) == 0);

	struct code_window window = {0};

	REQUIRE(object_next_window(object, &window));

	const struct segment *code = window.segment;
	struct seen seen = {calloc(code->file_size, 1), code->link_address, 0};
	const struct reference_visitor visitor = {see, ignore, &seen};
	size_t covered = 0, windows = 0;

	REQUIRE(seen.bits);
	do {
		CU_ASSERT(window.link_address == code->link_address + covered);
		CU_ASSERT(window.bytes == code->bytes + covered);
		CU_ASSERT(covered + window.reach <= code->file_size);
		code_scan_references(window.bytes, window.reach, window.link_address, &visitor);
		covered += window.size;
		windows++;
	} while (object_next_window(object, &window) && window.segment == code);
	CU_ASSERT(covered == code->file_size && windows > 2);

	size_t in_windows = seen.count;

	code_scan_references(code->bytes, code->file_size, code->link_address, &visitor);
	CU_ASSERT(in_windows > 1000000 && seen.count == in_windows);
	free(seen.bits);
	object_close(object);
}

UNIT_MAIN("code windows", TEST(windows_cover_the_code_and_cut_no_branch))

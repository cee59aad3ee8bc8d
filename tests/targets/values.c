/* Markers with values that are hard to capture: bad pointers, page ends, odd bytes, all types. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>

#include "target.h"

MARKER(text);
MARKER(record);
MARKER(types);
MARKER(real);
MARKER(clock);

static size_t page_size;

static NOINLINE void show(const char *label, const void *text, long length)
{
	FIRE(text, label, text, length);
}

/* Two pages of 'x' and an inaccessible one. Returns the address of that. */
static char *map_until_hole(void)
{
	char *pages = mmap(NULL, 3 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	CHECK(pages != MAP_FAILED);
	memset(pages, 'x', 2 * page_size);
	CHECK(mprotect(pages + 2 * page_size, page_size, PROT_NONE) == 0);
	return pages + 2 * page_size;
}

/* Untouched pages of a file that holds "mapped" and ends within the first of them. */
static char *map_short_file(void)
{
	int file = memfd_create("short", MFD_CLOEXEC);

	CHECK(write(file, "mapped", 7) == 7);

	char *pages = mmap(NULL, 2 * page_size, PROT_READ, MAP_SHARED, file, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

static void odd_bytes(void)
{
	char changing[] = "before";

	show("empty", "", 0);
	show("unicode", "größe ☃", 11);
	show("escapes", "\"\\\n\t\033[0m\177", 9);
	show("invalid", "a\377b", 3);
	show("changing", changing, 6);
	memcpy(changing, "after", 6);
	show("changed", changing, 5);
	show("untouched", map_short_file(), 6);
}

/* A string of each length, once against the hole and once across a page boundary. */
static void page_ends(void)
{
	char *hole = map_until_hole();
	char *boundary = hole - page_size;

	hole[-1] = '\0';
	for (long length = 0; length < 70; length++) {
		show("ends", hole - 1 - length, length);
		boundary[length / 2] = '\0';
		show("crosses", boundary + length / 2 - length, length);
		boundary[length / 2] = 'x';
	}
}

static void lengths(void)
{
	static const long sizes[] = {0, 1, 15, 16, 17, 255, 256, 257, 5000};
	char *hole = map_until_hole();

	hole[-1] = '\0';
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		show("sized", hole - 1 - sizes[i], sizes[i]);
}

static void counted(void)
{
	char *hole = map_until_hole();

	show("prefix", "abcdef", 3);
	show("none", "abcdef", 0);
	show("unterminated", hole - 5, 5);
	show("huge", hole - page_size, INT64_MAX);
}

static void on_fault(int signal_number UNUSED)
{
	/* A fault that the tracer causes must stay hidden from the program. */
	_exit(CHECK_FAILED);
}

static void bad_pointers(void)
{
	show("null", NULL, 4);
	show("low", (void *)8, 4);
	show("kernel", (void *)-4096L, 4);
	show("non-canonical", (void *)0x00f0f0f0f0f0f0f0L, 4);
	show("beyond-file", map_short_file() + page_size, 4);

	char *hole = map_until_hole();

	CHECK(munmap(hole, page_size) == 0);
	show("unmapped", hole, 4);
	show("runs-off", hole - 2, 4);
	show("good", "12345678", 4);
}

static void bad_pointers_with_handler(void)
{
	CHECK(signal(SIGSEGV, on_fault) != SIG_ERR && signal(SIGBUS, on_fault) != SIG_ERR);
	bad_pointers();
	CHECK(signal(SIGSEGV, SIG_DFL) == on_fault && signal(SIGBUS, SIG_DFL) == on_fault);
}

static void record(void)
{
	static const struct node {
		int64_t wide;
		const char *name;
		const struct node *next;
		int8_t bytes[4];
		float single;
		double real;
	} tail = {77, "tail", NULL, {0}, 0, 0},
	  head = {-2, "head", &tail, {-1, 2, -3, 4}, 1.5F, -0.25};

	FIRE(record, &head, 0x1234567890abcdefUL);
	say("%p", (const void *)&head);
}

static NOINLINE void show_real(double wide, float narrow)
{
	FIRE(real, wide, narrow);
}

static void types(void)
{
	volatile int8_t i8 = INT8_MIN;
	volatile int16_t i16 = INT16_MIN;
	volatile int32_t i32 = INT32_MIN;
	volatile int64_t i64 = INT64_MIN;
	volatile uint8_t u8 = UINT8_MAX;
	volatile uint16_t u16 = UINT16_MAX;
	volatile uint32_t u32 = UINT32_MAX;
	volatile uint64_t u64 = UINT64_MAX;

	FIRE(types, i8, i16, i32, i64, u8, u16, u32, u64, -1, 0, INT64_MAX, 12);
	show_real(0.1, -2.5F);
	show_real(INFINITY, -INFINITY);
	show_real(NAN, 0);
}

/* Prints the clock before and after each hit. The hits span a second, so that drift shows. */
static void clock_readings(void)
{
	for (int i = 0; i < 200; i++) {
		int64_t before = now_ns();

		FIRE(clock, i);
		say("%lld %lld", (long long)before, (long long)now_ns());
		CHECK(usleep(i % 20 ? 0 : 100000) == 0);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"odd-bytes", odd_bytes},
		{"page-ends", page_ends},
		{"lengths", lengths},
		{"counted", counted},
		{"bad-pointers", bad_pointers},
		{"bad-pointers-with-handler", bad_pointers_with_handler},
		{"record", record},
		{"types", types},
		{"clock", clock_readings},
	};

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}

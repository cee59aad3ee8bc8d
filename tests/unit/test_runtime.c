/* The runtime's routines, run by a trampoline in this process, at the edges of words and pages. */
#include "unit/trampoline_rig.h"

#define FAULTS 2
#define FIELD 3

static uint8_t *pages; /* two that are readable, and one that is not */
static uint8_t *edge;

static void resume(void)
{
}

/* Frees the builder. */
static void build(struct ir *ir, ir_ref value, size_t string_size, uint64_t return_table)
{
	if (!pages) {
		pages = mmap(NULL, 3 * page_size(), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		REQUIRE(pages != MAP_FAILED);
		edge = pages + 2 * page_size();
		REQUIRE(mprotect(edge, page_size(), PROT_NONE) == 0);
	}

	struct plan plan = plan_of(ir, &value, 1);

	rig_build((struct trampoline_request){.resume = (uintptr_t)resume,
					      .string_size = string_size,
					      .return_table = return_table},
		  &plan);
	plan_free(&plan);
}

static ir_ref argument(struct ir *ir, size_t index)
{
	return ir_register(ir, call_argument_register(index));
}

/* The first two arguments of a function are where those of a system call are. */
static void hit(const void *pointer, uint64_t length)
{
	rig_reset(gettid());
	((void (*)(const void *, uint64_t))as_pointer(RIG_TRAMPOLINE))(pointer, length);
}

/* The data at `from` ends after `length` bytes, by a NUL or by its own length. */
static void check_data(const uint8_t *from, size_t length, bool is_string, size_t string_size)
{
	size_t readable = (size_t)(edge - from), wanted = MIN(length, string_size + 1);
	bool fails = readable < MIN(length + is_string, string_size);

	/* If only the byte past the longest string is missing, the string counts as cut. */
	if (is_string && !fails && readable == length)
		wanted = string_size + 1;
	rig_forget_pages();
	for (int known = 0; known < 2; known++) {
		hit(from, length);
		CHECK(rig->data[FAULTS] == fails &&
			      rig->data[FIELD] == (fails ? (uintptr_t)edge : wanted) &&
			      rig->ring.head == 32 + (fails ? 8 : align_up(wanted, 8)) &&
			      (fails ||
			       !memcmp(&rig->data[FIELD + 1], from, MIN(wanted, readable))),
		      "%zu bytes, %zu before the edge, limit %zu", length, readable, string_size);
	}
}

static void copy_everywhere(bool is_string)
{
	static const size_t string_sizes[] = {1, 16, 21, 5000};

	for (size_t i = 0; i < ARRAY_SIZE(string_sizes); i++) {
		struct ir ir = {0};

		build(&ir,
		      is_string ? string_at(&ir, argument(&ir, 0))
				: ir_text(&ir, argument(&ir, 0), argument(&ir, 1),
					  (struct text_form){.unit = 1}),
		      string_sizes[i], 0);
		for (uint8_t *end = edge - page_size(); end <= edge; end += page_size()) {
			for (uint8_t *from = end - 26; from <= end; from++) {
				for (size_t length = 0; length < 28; length++) {
					/* NULs lie before the data, and within it if it is bytes.
					 */
					memset(from - 8, 0, 8);
					for (size_t j = 0; j < 40 && from + j < edge; j++)
						from[j] = is_string ? (j == length ? 0
								       : j % 2	   ? 1
										   : 0x80)
								    : (uint8_t)(j % 5);
					check_data(from, length, is_string, string_sizes[i]);
				}
			}
		}
	}
}

static void strings(void)
{
	copy_everywhere(true);
	memset(edge - 4501, 'x', 4500);
	edge[-1] = 0;
	check_data(edge - 4501, 4500, true, 5000);
}

static void bytes(void)
{
	copy_everywhere(false);
}

static void loads(void)
{
	struct ir ir = {0};

	build(&ir, ir_load(&ir, argument(&ir, 0), 8, false), 16, 0);
	for (uint8_t *at = pages; at < edge; at++)
		*at = (uint8_t)(at - pages);
	rig_forget_pages();
	for (uint8_t *end = edge - page_size(); end <= edge; end += page_size()) {
		for (uint8_t *from = end - 10; from <= end; from++) {
			uint64_t wanted = (uintptr_t)from;
			bool fails = from + 8 > edge;

			if (!fails)
				memcpy(&wanted, from, sizeof(wanted));
			hit(from, 0);
			CHECK(rig->data[FAULTS] == fails && rig->data[FIELD] == wanted, "at %td",
			      from - end);
		}
	}
	hit(NULL, 0);
	CU_ASSERT(rig->data[FAULTS] == 1 && rig->data[FIELD] == 0);
}

static void return_keys(void)
{
	static struct return_slot slots[8] __attribute__((aligned(64)));
	struct return_table table = {table_handle((uintptr_t)slots, 2), RETURN_UNFOLLOWED};
	size_t first = table_first_position(1000, 2);
	struct ir ir = {0};
	struct ir_node look_up = {.op = IR_RETURN_STATE, .operands = {argument(&ir, 0)}};

	build(&ir, ir_add(&ir, look_up), 16, (uintptr_t)&table);
	slots[first] = (struct return_slot){999, RETURN_UNFOLLOWED};
	slots[first + 1] = (struct return_slot){1000, RETURN_FOLLOWED};
	hit(as_pointer(1000), 0);
	CU_ASSERT(rig->ring.head == 24 && rig->data[2] == RETURN_FOLLOWED);
	hit(as_pointer(1001), 0);
	CU_ASSERT(rig->ring.head == 24 && rig->data[2] == RETURN_UNFOLLOWED);

	/* Nobody answers the doorbell, so there is no record. */
	table.state_if_missing = RETURN_UNKNOWN;
	hit(as_pointer(1001), 0);
	CU_ASSERT_EQUAL(rig->ring.head, 0);
}

/* A thread can still be in these bytes when a later attach writes the runtime over them. */
static void partial_io_keeps_its_code(void)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < runtime_at_partial_io_end; i++)
		sum = sum * 31 + runtime_image[i];
	CU_ASSERT_EQUAL(runtime_at_partial_io, 0);
#ifdef __x86_64__
	CHECK(sum == 0x1f987ebe, "its sum is %#x: change CHUNK_MAGIC with it", sum);
#else
	CHECK(sum == 0xe41f45b5, "its sum is %#x: change CHUNK_MAGIC with it", sum);
#endif
}

UNIT_MAIN("runtime", TEST(strings), TEST(bytes), TEST(loads), TEST(return_keys),
	  TEST(partial_io_keeps_its_code))

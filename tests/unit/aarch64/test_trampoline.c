/*
 * The monitor may take a thread out of a trampoline at any instruction. Signals only try a few of
 * them, and fewer under emulation, so this tries each: the thread must have all its registers back,
 * and the hit must count exactly if it is said to be recorded.
 */
#include <asm/ptrace.h>
#include <elf.h>
#include <sys/auxv.h>

#include "jit/trampoline.h"
#include "shm/ring_pool.h"
#include "shm/ring_reader.h"
#include "unit/aarch64/subject.h"
#include "unit/plans.h"

#define RUNTIME (subject.code + 0x1000)
#define TRAMPOLINE (subject.code + 0x5000)
#define RESUME (subject.code + 0x8000)
#define ID 77

static const char text[] __attribute__((aligned(8))) = "...a string of more than two words";
static struct region_reader reader;
static struct ring_view ring;
static uint64_t link_words[LINK_SIZE / 8];
static struct trampoline_map map;
static struct bytes vectors;

enum ring_case {
	WITH_ROOM,
	FULL,
	FULL_AND_SMALL, /* so the thread rings the doorbell, and nobody answers */
};

/* The index lacks the thread's pointer, so that it has to ask for its id. No page is known. */
static void reset(enum ring_case which)
{
	struct region_header *header = reader.region.header;
	uint64_t key = (uint64_t)subject.pid;

	*ring.control = (struct ring){.head = which == WITH_ROOM ? 0 : ring.size,
				      .ask_from = which == FULL ? UINT64_MAX : 0};
	header->index = (uintptr_t)header->first_index | (64 - FIRST_INDEX_BITS);
	header->first_index[(key * KEY_MULTIPLIER >> (64 - FIRST_INDEX_BITS)) + 1] =
		(struct slot){key, (uintptr_t)ring.control, (uintptr_t)ring.data, ring.size - 8};
	header->alive = (uint32_t)getpid();
	subject_write((uintptr_t)link_words + known_pages_entry((uintptr_t)text), &(uint64_t){0},
		      sizeof(uint64_t));
}

static void build(bool use_counter)
{
	struct ir ir = {0};
	ir_ref values[] = {ir_register(&ir, X3),
			   string_at(&ir, ir_constant(&ir, (uintptr_t)text + 3))};
	struct plan plan = plan_of(&ir, values, ARRAY_SIZE(values));
	struct trampoline_request request = {
		.runtime_address = TRAMPOLINE,
		.runtime = RUNTIME,
		.resume = RESUME,
		.link = (uintptr_t)link_words,
		.monitor_pid = (uint32_t)getpid(),
		.string_size = 64,
		.use_counter = use_counter,
		.probes = &(struct trampoline_probe){.id = ID, .plan = &plan},
		.probe_count = 1,
	};
	AUTO_VEC struct bytes code = {0};
	size_t size;
	const uint8_t *runtime = runtime_code(&size);

	plan.stack = (struct stack_plan){256, DWARF_PC + 1, DWARF_SP};
	REQUIRE(size <= TRAMPOLINE - RUNTIME && trampoline_build(&request, &code, &map) == 0);
	plan_free(&plan);
	subject_write(RUNTIME, runtime, size);
	subject_write(TRAMPOLINE, code.items, code.count);
}

/* The register of first faults only takes a run of ones. */
static void fill_vectors(void)
{
	subject_write_word(subject.code, 0x2518e3e0); /* ptrue p0.b */
	subject_run(subject_registers(subject.code));
	REQUIRE(vectors_save(subject.pid, &vectors) && vectors.count);

	uint8_t *image = vectors.items + 2 * sizeof(uint64_t);
	size_t quads = ((struct user_sve_header *)image)->vl / SVE_VQ_BYTES;

	for (size_t at = SVE_PT_SVE_ZREGS_OFFSET; at < SVE_PT_SVE_FFR_OFFSET(quads); at++)
		image[at] = (uint8_t)(at * 7 + at / 256);
	memset(image + SVE_PT_SVE_FFR_OFFSET(quads), 0, SVE_PT_SVE_FFR_SIZE(quads));
	image[SVE_PT_SVE_FFR_OFFSET(quads)] = 0x1f;
	vectors_restore(subject.pid, &vectors);
	REQUIRE(vectors_save(subject.pid, &vectors));
}

static bool vectors_are_kept(void)
{
	AUTO_VEC struct bytes now = {0};

	return !vectors.count || (vectors_save(subject.pid, &now) && now.count == vectors.count &&
				  memcmp(now.items, vectors.items, now.count) == 0);
}

static void start(bool use_counter)
{
	struct geometry geometry = geometry_for(4096);
	AUTO_CLOSE int fd = memfd_create("rings", MFD_ALLOW_SEALING);
	struct batch batch;
	struct pool pool;

	REQUIRE(region_create(&reader.region, fd, &geometry, NULL) == 0);
	pool_init(&pool, &reader.region, fd);
	REQUIRE(pool_reserve_rings(&pool, 4096, 1, &batch));
	pool_add(&pool, &batch, 0);
	ring = pool_view(&pool, pool_open(&pool, 4096, false, 0, 0, 0));
	pool_free(&pool);
	link_words[LINK_HEADER / 8] = (uintptr_t)reader.region.header;
	link_words[LINK_STRING_SIZE / 8] = 64;
	subject_start();
	build(use_counter);
	if (getauxval(AT_HWCAP) & HWCAP_SVE)
		fill_vectors();
}

static void end(void)
{
	subject_end();
	region_reader_free(&reader);
	vec_free(&vectors);
}

/* Returns whether the thread came by that instruction. */
static bool leave_at(uint64_t stop, enum ring_case which)
{
	struct registers from = subject_registers(TRAMPOLINE);
	struct trampoline_exit left = {.hit_recorded = true};
	uint64_t pc = stop;

	reset(which);

	uint64_t head = ring.control->head;
	struct registers at = subject_run_to(from, stop);
	bool came = registers_pc(&at) == stop;

	if (came && stop < TRAMPOLINE)
		pc = runtime_leave(subject.pid, &at, stop - RUNTIME, &subject_memory);
	if (came)
		REQUIRE(trampoline_leave(&map, pc - TRAMPOLINE, &at, &subject_memory, &left));
	registers_set_pc(&at, TRAMPOLINE);
	CHECK(same_registers(&at, &from) && vectors_are_kept(), "at %#lx", stop - subject.code);
	CHECK(which == FULL_AND_SMALL ||
		      left.hit_recorded == (ring.control->head != head || ring.control->lost),
	      "at %#lx", stop - subject.code);
	return came;
}

struct path {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

static void fill_with_breakpoints(uint64_t start, size_t size)
{
	AUTO_VEC struct bytes words = {0};

	while (words.count < size)
		REQUIRE(bytes_append(&words, &(uint32_t){OP_BRK}, WORD_SIZE));
	subject_write(start, words.items, size);
}

/*
 * A hit runs a tenth of the code, and a try is slow under emulation. So all of the code becomes
 * breakpoints, and each gives way to its instruction when the thread comes by.
 */
static void find_path(enum ring_case which, struct path *path)
{
	static uint32_t words[0x8000 / WORD_SIZE];
	struct registers at = subject_registers(TRAMPOLINE);

	REQUIRE(subject_read(NULL, subject.code, words, sizeof(words)));
	fill_with_breakpoints(RUNTIME, runtime_at_constants);
	fill_with_breakpoints(TRAMPOLINE, map.size);
	reset(which);
	for (uint64_t pc; at = subject_run(at), (pc = registers_pc(&at)) != RESUME;) {
		REQUIRE(pc - subject.code < sizeof(words) && vec_push(path, pc));
		subject_write_word(pc, words[(pc - subject.code) / WORD_SIZE]);
	}
	subject_write(subject.code, words, sizeof(words));
}

static size_t leave_everywhere(enum ring_case which)
{
	AUTO_VEC struct path path = {0};
	size_t count = 0;

	find_path(which, &path);
	vec_each(at, &path)
		count += leave_at(*at, which);
	CU_ASSERT(!leave_at(TRAMPOLINE + map.size, which));
	return count;
}

static void a_first_hit(void)
{
	struct ring_item item;

	start(false);
	CU_ASSERT(leave_everywhere(WITH_ROOM) > 300);

	/* The last run went all the way. */
	REQUIRE(region_reader_begin(&reader) == 0 && reader.rings.count == 1);
	REQUIRE(ring_read(reader.rings.items, &item));
	CU_ASSERT(item.id == ID && monotonic_ns() - item.ticks < 60 * NS_PER_SECOND);
	CU_ASSERT_EQUAL(item.payload[1], subject_registers(0).words[X3]);
	CU_ASSERT_EQUAL(item.payload[2], strlen(text + 3));
	CU_ASSERT_NSTRING_EQUAL(&item.payload[3], text + 3, strlen(text + 3));
	end();
}

static void a_lost_hit(void)
{
	start(true);
	CU_ASSERT(leave_everywhere(FULL) > 150);
	end();
}

static void a_doorbell(void)
{
	start(true);
	CU_ASSERT(leave_everywhere(FULL_AND_SMALL) > 150);
	CU_ASSERT(ring.control->has_asked && ring.control->head == ring.size);
	end();
}

UNIT_MAIN("trampoline", TEST(a_first_hit), TEST(a_lost_hit), TEST(a_doorbell))

/*
 * The monitor may take a thread out of a trampoline, or out of the runtime, at any instruction.
 * Signals only try a few of them, so this steps through each. The thread must have all its
 * registers back, and the hit must count exactly once, whether it goes on or starts again.
 */
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/x86_64/machine.h"
#include "runtime/x86_64/frame.h"
#include "unit/trampoline_rig.h"

#define RESUME (RIG_TRAMPOLINE + 0x4000)
#define FLAG_DIRECTION 0x400U
#define STACK_COPY 32
#define OLD_LOSS 5

static const char text[] __attribute__((aligned(8))) = "...a string of more than two words";
static uint64_t stack[512];
static struct trampoline_map map;
static struct registers at_site;
static pid_t child;
static size_t extra_stack;
static bool tight_frame, has_filter;

enum ring_case {
	WITH_ROOM,
	AT_END_AFTER_LOSS, /* the end has to be padded, and the loss noted */
	FULL,
	FULL_AND_SMALL, /* the thread rings the doorbell, and nobody answers */
};

static bool read_child(void *context, uint64_t runtime_address, void *out, size_t size)
{
	struct iovec local = {out, size}, remote = {as_pointer(runtime_address), size};

	(void)context;
	return process_vm_readv(child, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* It says yes, after a text and a number have each waited in the frame. */
static void add_filter(struct ir *ir, const ir_ref *values)
{
	ir_ref matches = ir_match(ir, values[1], ir_literal(ir, "a s*words", 9), true);

	ir_set_filter(ir, ir_operate(ir, IR_DIVIDE, values[0], matches));
}

static void start(bool use_counter, uint64_t flags)
{
	struct ir ir = {0};
	ir_ref values[] = {ir_load(&ir, ir_constant(&ir, (uintptr_t)text), 8, false),
			   string_at(&ir, ir_constant(&ir, (uintptr_t)text + 3))};
	int status;

	if (has_filter)
		add_filter(&ir, values);

	struct plan plan = plan_of(&ir, values, ARRAY_SIZE(values));

	plan.stack = (struct stack_plan){STACK_COPY, 1, 7};
	map = rig_build((struct trampoline_request){.resume = RESUME,
						    .string_size = 64,
						    .use_counter = use_counter,
						    .tight_frame = tight_frame},
			&plan);
	extra_stack = trampoline_extra_stack(&plan);
	plan_free(&plan);
	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = i * KEY_MULTIPLIER;
	child = fork();
	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		_exit(1);
	}
	REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	REQUIRE(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL) == 0);
	REQUIRE(registers_get(child, &at_site) == 0);
	for (enum reg reg = RAX; reg <= R15; reg++)
		at_site.words[word_of_reg(reg)] = UINT64_C(0x0123456789abcdef) * (reg + 1);
	at_site.words[WORD_OF(eflags)] = 0x202 | flags;
	at_site.words[WORD_OF(orig_rax)] = UINT64_MAX;
	registers_set_sp(&at_site, (uintptr_t)&stack[256]);
	registers_set_pc(&at_site, RIG_TRAMPOLINE);
}

static void end(void)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void reset(enum ring_case which)
{
	rig_reset(child);
	rig_forget_pages();
	memset(rig->data, 0, sizeof(rig->data));
	if (which == AT_END_AFTER_LOSS) {
		rig->ring.head = rig->ring.tail = RIG_RING_SIZE - 24;
		rig->ring.lost = OLD_LOSS;
	} else if (which != WITH_ROOM) {
		rig->ring.head = RIG_RING_SIZE;
		rig->ring.ask_from = which == FULL ? UINT64_MAX : 0;
	}
	REQUIRE(registers_set(child, &at_site) == 0);
}

/* A doorbell's signal is dropped. */
static struct registers step(void)
{
	struct registers now;
	int status;

	REQUIRE(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0);
	REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	REQUIRE(WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGURG);
	REQUIRE(registers_get(child, &now) == 0);
	return now;
}

/* Checks each of the ring's hits, and returns their number plus that of the hits lost since. */
static uint64_t count_hits(const struct ring *ring, uint64_t from, uint64_t old_loss)
{
	uint64_t count = ring->lost - old_loss, noted = 0;

	while (from < ring->head) {
		const struct record *record = (void *)&rig->data[from % RIG_RING_SIZE / 8];
		const uint64_t *words = record->payload;

		REQUIRE(record->size);
		from += record->size;
		if (record->id == RECORD_LOSS)
			noted = record->ticks;
		if (record->id != RIG_ID)
			continue;
		count++;
		CU_ASSERT(noted == old_loss && words[0] == 0 && (!has_filter || words[1] == 1));
		words += has_filter;
		CU_ASSERT(!memcmp(&words[1], text, 8));
		CU_ASSERT(words[2] == strlen(text + 3) && !memcmp(&words[3], text + 3, words[2]));
		words += 3 + align_up(words[2], 8) / 8;
		CU_ASSERT(words[0] == at_site.words[WORD_OF(rax)] &&
			  !memcmp(&words[1], &stack[256], STACK_COPY) &&
			  words[1 + STACK_COPY / 8] == STACK_COPY);
	}
	return count;
}

static bool is_as_at_site(const struct registers *registers)
{
	for (enum reg reg = RAX; reg <= R15; reg++)
		if (registers->words[word_of_reg(reg)] != at_site.words[word_of_reg(reg)])
			return false;
	return !((registers->words[WORD_OF(eflags)] ^ at_site.words[WORD_OF(eflags)]) &
		 (FLAGS_IN_AH | FLAG_OVERFLOW | FLAG_DIRECTION));
}

/* Works on a copy of the registers. Returns whether the hit is said to be recorded. */
static bool leave(struct registers registers)
{
	const struct memory memory = {read_child, NULL};
	uint64_t stop = registers_pc(&registers), pc = stop;
	struct trampoline_exit left;

	CU_ASSERT(registers_sp(&at_site) - registers_sp(&registers) <=
		  trampoline_most_stack(tight_frame) + extra_stack);
	if (pc < RIG_TRAMPOLINE)
		pc = runtime_leave(child, &registers, pc - RIG_RUNTIME, &memory);
	REQUIRE(pc - RIG_TRAMPOLINE < map.size);
	REQUIRE(trampoline_leave(&map, pc - RIG_TRAMPOLINE, &registers, &memory, &left));
	CHECK(is_as_at_site(&registers), "at %#lx", stop - RIG_RUNTIME);
	return left.hit_recorded;
}

/* Returns the number of steps. */
static size_t leave_everywhere(enum ring_case which)
{
	struct registers now = at_site;
	size_t steps = 0;

	reset(which);

	uint64_t from = rig->ring.head, old_loss = rig->ring.lost;

	for (; registers_pc(&now) != RESUME; now = step(), steps++) {
		bool is_recorded = leave(now);

		CHECK(which == FULL_AND_SMALL ||
			      is_recorded == count_hits(&rig->ring, from, old_loss),
		      "at %#lx", registers_pc(&now) - RIG_RUNTIME);
		REQUIRE(steps < 10000);
	}
	CU_ASSERT(is_as_at_site(&now));
	CU_ASSERT_EQUAL(count_hits(&rig->ring, from, old_loss), which != FULL_AND_SMALL);
	return steps;
}

static void a_first_hit(void)
{
	start(false, FLAG_CARRY | FLAG_OVERFLOW);
	CU_ASSERT(leave_everywhere(WITH_ROOM) > 300);
	end();
}

static void a_hit_with_the_direction_flag_set(void)
{
	start(true, FLAG_DIRECTION | FLAG_ZERO);
	CU_ASSERT(leave_everywhere(AT_END_AFTER_LOSS) > 300);
	end();
}

static void a_hit_with_a_tight_frame(void)
{
	tight_frame = true;
	start(false, FLAG_CARRY);
	CU_ASSERT(leave_everywhere(AT_END_AFTER_LOSS) > 300);
	end();
	tight_frame = false;
}

static void a_hit_with_operands_in_its_frame(void)
{
	has_filter = true;
	start(true, FLAG_OVERFLOW);
	CU_ASSERT(extra_stack >= 3 * sizeof(uint64_t) && leave_everywhere(WITH_ROOM) > 500);
	end();
	has_filter = false;
}

static void a_lost_hit(void)
{
	start(true, FLAG_SIGN);
	CU_ASSERT(leave_everywhere(FULL) > 100);
	end();
}

static void a_doorbell(void)
{
	start(true, 0);
	CU_ASSERT(leave_everywhere(FULL_AND_SMALL) > 100);
	CU_ASSERT(rig->ring.has_asked);
	end();
}

/* The hit is broken off after each change that it makes to the ring's control block. */
static void a_hit_that_starts_again(void)
{
	size_t changes = 0;

	start(true, 0);
	for (bool is_recorded = false; !is_recorded; changes++) {
		struct registers now = at_site;

		reset(AT_END_AFTER_LOSS);

		uint64_t from = rig->ring.head;

		for (size_t seen = 0; seen <= changes;) {
			struct ring before = rig->ring;

			now = step();
			seen += memcmp(&before, &rig->ring, sizeof(before)) != 0;
		}
		is_recorded = leave(now);
		if (!is_recorded) {
			REQUIRE(registers_set(child, &at_site) == 0);
			do
				now = step();
			while (registers_pc(&now) != RESUME);
		}
		CU_ASSERT_EQUAL(count_hits(&rig->ring, from, OLD_LOSS), 1);
	}
	CU_ASSERT(changes >= 5);
	end();
}

UNIT_MAIN("trampoline", TEST(a_first_hit), TEST(a_hit_with_the_direction_flag_set),
	  TEST(a_hit_with_a_tight_frame), TEST(a_hit_with_operands_in_its_frame), TEST(a_lost_hit),
	  TEST(a_doorbell), TEST(a_hit_that_starts_again))

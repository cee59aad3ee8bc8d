/* Each class of x86-64 instruction: its kind, its bytes once moved, and its emulation. */
#include <sys/mman.h>

#include "arch/x86_64/machine.h"
#include "unit/workshop.h"

/* An instruction at HOME is moved to right after the gate of a body at AWAY. */
#define HOME 0x10000000UL
#define AWAY 0x20000000UL
#define GATE 5

/* The four bytes that lead to HOME + `to` from `end` bytes past the gate. */
#define BACK(to, end) LITTLE((uint32_t)(HOME + (to) - (AWAY + GATE + (end))))
#define LITTLE(n) (n) & 0xff, (n) >> 8 & 0xff, (n) >> 16 & 0xff, (n) >> 24 & 0xff
#define JUMP(to, end) 0xe9, BACK(to, end)

/* A moved call pushes the word that follows its jump of `size` bytes. */
#define PUSH_OVER(size) 0xff, 0x35, LITTLE(size)
#define WORD(to) LITTLE(HOME + (to)), LITTLE(0)

struct code {
	uint8_t at[32];
	size_t size;
};

#define BYTES(...)                                              \
	{                                                       \
		{__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}) \
	}

static const struct example {
	const char *text;
	enum instruction_kind kind;
	struct code home, away; /* nothing in `away` if it cannot be moved */
} examples[] = {
	{"push %rbp", INSTRUCTION_PLAIN, BYTES(0x55), BYTES(0x55, JUMP(1, 6))},
	{"lea 16(%rip), %rax", INSTRUCTION_PLAIN, BYTES(0x48, 0x8d, 0x05, LITTLE(16)),
	 BYTES(0x48, 0x8d, 0x05, BACK(23, 7), JUMP(7, 12))},
	{"lock addw $0x1234, 16(%rip)", INSTRUCTION_PLAIN,
	 BYTES(0x66, 0xf0, 0x81, 0x05, LITTLE(16), 0x34, 0x12),
	 BYTES(0x66, 0xf0, 0x81, 0x05, BACK(26, 10), 0x34, 0x12, JUMP(10, 15))},
	{"vpternlogd $0x96, 16(%rip), %zmm1, %zmm2", INSTRUCTION_PLAIN,
	 BYTES(0x62, 0xf3, 0x75, 0x48, 0x25, 0x15, LITTLE(16), 0x96),
	 BYTES(0x62, 0xf3, 0x75, 0x48, 0x25, 0x15, BACK(27, 11), 0x96, JUMP(11, 16))},
	{"xchg %eax, %r8d", INSTRUCTION_PLAIN, BYTES(0x41, 0x90), BYTES(0x41, 0x90, JUMP(2, 7))},
	{"nopl (%rax)", INSTRUCTION_NOP, BYTES(0x0f, 0x1f, 0x00), BYTES(JUMP(3, 5))},
	{"endbr64", INSTRUCTION_LANDING, BYTES(0xf3, 0x0f, 0x1e, 0xfa), BYTES(JUMP(4, 5))},
	{"jne .-14", INSTRUCTION_BRANCH, BYTES(0x75, 0xf0),
	 BYTES(0x0f, 0x85, BACK(-14, 6), JUMP(2, 11))},
	{"jg .+262", INSTRUCTION_BRANCH, BYTES(0x0f, 0x8f, LITTLE(256)),
	 BYTES(0x0f, 0x8f, BACK(262, 6), JUMP(6, 11))},
	{"loop .+18", INSTRUCTION_BRANCH, BYTES(0xe2, 16),
	 BYTES(0xe2, 2, 0xeb, 5, JUMP(18, 9), JUMP(2, 14))},
	{"jecxz .+19", INSTRUCTION_BRANCH, BYTES(0x67, 0xe3, 16),
	 BYTES(0x67, 0xe3, 2, 0xeb, 5, JUMP(19, 10), JUMP(3, 15))},
	{"jmp .+18", INSTRUCTION_JUMP, BYTES(0xeb, 16), BYTES(JUMP(18, 5))},
	{"jmp *%r11", INSTRUCTION_JUMP_INDIRECT, BYTES(0x41, 0xff, 0xe3), BYTES(0x41, 0xff, 0xe3)},
	{"jmp *16(%rip)", INSTRUCTION_JUMP_INDIRECT, BYTES(0xff, 0x25, LITTLE(16)),
	 BYTES(0xff, 0x25, BACK(22, 6))},
	{"call .+21", INSTRUCTION_CALL, BYTES(0xe8, LITTLE(16)),
	 BYTES(PUSH_OVER(5), JUMP(21, 11), WORD(5))},
	{"call *%rax", INSTRUCTION_CALL_INDIRECT, BYTES(0xff, 0xd0),
	 BYTES(PUSH_OVER(2), 0xff, 0xe0, WORD(2))},
	{"call *16(%rip)", INSTRUCTION_CALL_INDIRECT, BYTES(0xff, 0x15, LITTLE(16)),
	 BYTES(PUSH_OVER(6), 0xff, 0x25, BACK(22, 12), WORD(6))},
	{"call *0x78(%rsp)", INSTRUCTION_CALL_INDIRECT, BYTES(0xff, 0x54, 0x24, 0x78),
	 BYTES(PUSH_OVER(7), 0xff, 0xa4, 0x24, LITTLE(0x80), WORD(4))},
	{"call *(%r12)", INSTRUCTION_CALL_INDIRECT, BYTES(0x41, 0xff, 0x14, 0x24),
	 BYTES(PUSH_OVER(4), 0x41, 0xff, 0x24, 0x24, WORD(4))},
	{"ret $0x110", INSTRUCTION_RETURN, BYTES(0xc2, 0x10, 0x01), BYTES(0xc2, 0x10, 0x01)},
	{"syscall", INSTRUCTION_SYSTEM_CALL, BYTES(0x0f, 0x05),
	 BYTES(0x0f, 0x05, 0xb9, LITTLE(HOME + 2), JUMP(2, 12))},
	{"ud2", INSTRUCTION_HALT, BYTES(0x0f, 0x0b), BYTES(0x0f, 0x0b)},
	{"call *-8(%rsp)", INSTRUCTION_CALL_INDIRECT, .home = BYTES(0xff, 0x54, 0x24, 0xf8)},
	{"call *8(%rsp) with 9 prefixes, which leave no room for a longer offset",
	 INSTRUCTION_CALL_INDIRECT,
	 .home = BYTES(0x2e, 0x2e, 0x2e, 0x2e, 0x2e, 0x2e, 0x2e, 0x2e, 0x2e, 0xff, 0x54, 0x24, 8)},
	{"int3", INSTRUCTION_BREAKPOINT, .home = BYTES(0xcc)},
	{"xbegin .+22", INSTRUCTION_FIXED, .home = BYTES(0xc7, 0xf8, LITTLE(16))},
	{"lcall *(%rax)", INSTRUCTION_FIXED, .home = BYTES(0xff, 0x18)},
};

static struct instruction decoded(struct code bytes, uint64_t address)
{
	struct instruction instruction;
	struct decoder *decoder;
	struct error err;

	REQUIRE(decoder_new(&decoder, &err) == 0);
	REQUIRE(decode(decoder, bytes.at, bytes.size, address, &instruction));
	REQUIRE(instruction.length == bytes.size);
	decoder_free(decoder);
	return instruction;
}

static struct instruction example(const char *text, uint64_t address)
{
	size_t i = 0;

	while (strcmp(examples[i].text, text) != 0)
		REQUIRE(++i < ARRAY_SIZE(examples));
	return decoded(examples[i].home, address);
}

/* ---- Bodies ---- */

static void moved_bytes(void)
{
	uint8_t gate[PATCH_MAX];
	struct relocated_code body;

	patch_open_gate(gate);
	for (const struct example *one = examples; one < examples + ARRAY_SIZE(examples); one++) {
		struct instruction instruction = decoded(one->home, HOME);
		bool built = relocated_build(&instruction, 1, AWAY, &body);

		CHECK(instruction.kind == one->kind, "%s", one->text);
		CHECK(built == (one->away.size > 0), "%s", one->text);
		CHECK(!built || (body.size == GATE + one->away.size &&
				 memcmp(body.code, gate, GATE) == 0 &&
				 memcmp(body.code + GATE, one->away.at, one->away.size) == 0),
		      "%s", one->text);
	}
}

static void what_cannot_be_built(void)
{
	struct instruction load = example("lea 16(%rip), %rax", HOME);
	struct instruction run[RELOCATED_MAX_INSTRUCTIONS + 1];
	struct relocated_code body;

	CU_ASSERT(relocated_build(&load, 1, HOME + INT32_MAX - RELOCATED_MAX_SIZE, &body));
	CU_ASSERT(!relocated_build(&load, 1, HOME + (1UL << 32), &body));
	for (size_t i = 0; i < ARRAY_SIZE(run); i++)
		run[i] = example("loop .+18", HOME + 2 * i);
	CU_ASSERT(relocated_build(run, RELOCATED_MAX_INSTRUCTIONS, AWAY, &body));
	CU_ASSERT(body.point_count <= ARRAY_SIZE(body.points));
	CU_ASSERT(!relocated_build(run, ARRAY_SIZE(run), AWAY, &body));
	CU_ASSERT(!relocated_build(run, 0, AWAY, &body));

	/* Its callee would return into the patch. */
	run[0] = example("call *%rax", HOME);
	CU_ASSERT(!relocated_build(run, 2, AWAY, &body));
}

/* A thread can stop at any instruction of a body, and each must stand for a place at home. */
static void points_of_a_run(void)
{
	const struct instruction run[] = {
		example("push %rbp", HOME), example("loop .+18", HOME + 1),
		example("syscall", HOME + 3), example("call .+21", HOME + 5)};
	static const struct relocated_point wanted[] = {
		{HOME, 0, 0, false},	  {HOME, 5, 0, true},	    {HOME + 1, 6, 0, false},
		{HOME + 1, 11, 0, true},  {HOME + 3, 13, 0, false}, {HOME + 19, 15, 0, false},
		{HOME + 3, 20, 0, false}, {HOME + 3, 25, 0, true},  {HOME + 5, 27, 0, false},
		{HOME + 5, 32, 0, false}, {HOME + 5, 37, 0, true},  {HOME + 5, 43, 8, true},
	};
	struct relocated_code body;

	REQUIRE(relocated_build(run, ARRAY_SIZE(run), AWAY, &body));
	CU_ASSERT_EQUAL_FATAL(body.point_count, ARRAY_SIZE(wanted));
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		const struct relocated_point *got = &body.points[i];

		CHECK(got->address == wanted[i].address && got->offset == wanted[i].offset &&
			      got->pushed == wanted[i].pushed &&
			      got->hit_recorded == wanted[i].hit_recorded,
		      "point %zu", i);
	}
}

/* ---- Emulation ---- */

#define STACK 0x7000UL
#define CALLER 0x123456789aUL

static bool read_stack(void *context, uint64_t runtime_address, void *out, size_t size)
{
	uint64_t word = CALLER;

	(void)context;
	memcpy(out, &word, MIN(size, sizeof(word)));
	return runtime_address == STACK && size == sizeof(word);
}

static const struct memory memory = {read_stack, NULL};

static struct registers registers_at(uint64_t pc, uint64_t sp)
{
	struct registers registers;

	memset(&registers, 0x5a, sizeof(registers));
	registers_set_pc(&registers, pc);
	registers_set_sp(&registers, sp);
	return registers;
}

static bool emulates(struct instruction instruction, struct registers from, struct registers to)
{
	return instruction_emulate(&instruction, &from, &memory) &&
	       memcmp(&from, &to, sizeof(to)) == 0;
}

static void emulated_classes(void)
{
	struct registers start = registers_at(HOME, STACK);

	CU_ASSERT(emulates(example("nopl (%rax)", HOME), start, registers_at(HOME + 3, STACK)));
	CU_ASSERT(emulates(example("endbr64", HOME), start, registers_at(HOME + 4, STACK)));
	CU_ASSERT(emulates(example("jmp .+18", HOME), start, registers_at(HOME + 18, STACK)));
	CU_ASSERT(
		emulates(example("ret $0x110", HOME), start, registers_at(CALLER, STACK + 0x118)));
	CU_ASSERT(emulates(decoded((struct code)BYTES(0xf3, 0xc3), HOME), start,
			   registers_at(CALLER, STACK + 8)));
	CU_ASSERT(
		!instruction_can_emulate(&(struct instruction){.kind = INSTRUCTION_RETURN}, true));
}

/* With no stack to read, that includes a return. */
static void the_rest_is_left_alone(void)
{
	const struct registers start = registers_at(HOME, 0);

	for (const struct example *one = examples; one < examples + ARRAY_SIZE(examples); one++) {
		struct instruction instruction = decoded(one->home, HOME);
		struct registers registers = start;

		if (!instruction_can_emulate(&instruction, true))
			CHECK(!instruction_emulate(&instruction, &registers, &memory) &&
				      memcmp(&registers, &start, sizeof(start)) == 0,
			      "%s", one->text);
	}
}

struct outcome {
	uint64_t taken, count;
};

typedef struct outcome branch_runner(uint64_t flags, uint64_t count);

/* The branch must skip two bytes. */
static branch_runner *on_the_processor(uint8_t *page, struct code branch)
{
	/* push %rdi; popf; mov %rsi, %rcx; mov $1, %eax */
	static const uint8_t before[] = {0x57, 0x9d, 0x48, 0x89, 0xf1, 0xb8, LITTLE(1)};
	/* xor %eax, %eax; mov %rcx, %rdx; ret */
	static const uint8_t after[] = {0x31, 0xc0, 0x48, 0x89, 0xca, 0xc3};

	memcpy(mempcpy(mempcpy(page, before, sizeof(before)), branch.at, branch.size), after,
	       sizeof(after));
	return (branch_runner *)page;
}

static void check_branch(uint8_t *page, struct code branch)
{
	static const uint64_t counts[] = {0, 1, 2, 1UL << 32, (1UL << 32) + 1};
	const uint64_t all = FLAG_CARRY | FLAG_PARITY | FLAG_ZERO | FLAG_SIGN | FLAG_OVERFLOW;
	struct instruction instruction = decoded(branch, HOME);
	branch_runner *run = on_the_processor(page, branch);

	for (uint64_t flags = 0; flags <= all; flags++) {
		for (size_t i = 0; !(flags & ~all) && i < ARRAY_SIZE(counts); i++) {
			struct outcome real = run(flags, counts[i]);
			struct registers from = registers_at(HOME, STACK);
			struct registers to =
				registers_at(HOME + branch.size + 2 * real.taken, STACK);

			from.words[WORD_OF(eflags)] = to.words[WORD_OF(eflags)] = flags;
			from.words[WORD_OF(rcx)] = counts[i];
			to.words[WORD_OF(rcx)] = real.count;
			CHECK(emulates(instruction, from, to), "%02x %02x, flags %lx, count %lx",
			      branch.at[0], branch.at[1], flags, counts[i]);
		}
	}
}

static void branches_as_the_processor_takes_them(void)
{
	size_t size = (size_t)getpagesize();
	uint8_t *page = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(page != MAP_FAILED);
	for (uint8_t condition = 0; condition < 16; condition++) {
		check_branch(page, (struct code)BYTES(0x70 | condition, 2));
		check_branch(page, (struct code)BYTES(0x0f, 0x80 | condition, LITTLE(2)));
	}
	for (uint8_t loop = 0xe0; loop <= 0xe3; loop++) {
		check_branch(page, (struct code)BYTES(loop, 2));
		check_branch(page, (struct code)BYTES(0x67, loop, 2));
	}
	munmap(page, size);
}

UNIT_MAIN("move", TEST(moved_bytes), TEST(what_cannot_be_built), TEST(points_of_a_run),
	  TEST(emulated_classes), TEST(the_rest_is_left_alone),
	  TEST(branches_as_the_processor_takes_them))

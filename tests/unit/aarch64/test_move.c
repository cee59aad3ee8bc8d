/* Each class of instruction, moved and emulated, against what the processor does with it in place.
 */
#include <sys/syscall.h>

#include "unit/aarch64/subject.h"

#define HOME (subject.code + 0x8010)
#define LITERAL (HOME + 64)
#define ELSEWHERE (HOME + 256)
#define AWAY (subject.code + 0x20004)

struct example {
	const char *text;
	uint32_t word;
	enum instruction_kind kind;
};

#define EXAMPLE(text, kind) ((struct example){text, ASSEMBLED(text), INSTRUCTION_##kind})

static struct instruction decoded(uint32_t word, uint64_t address)
{
	struct instruction instruction;

	REQUIRE(decode(NULL, (const uint8_t *)&word, sizeof(word), address, &instruction));
	return instruction;
}

struct outcome {
	struct registers registers;
	uint64_t vector;
};

static struct outcome finish(struct registers registers)
{
	struct outcome outcome = {subject_run(registers), 0};

	outcome.vector = registers_value(subject.pid, &outcome.registers, DWARF_V0 + 3);
	return outcome;
}

static void clear_vector(void)
{
	subject_write_word(subject.code, ASSEMBLED("movi v3.16b, #0"));
	subject_run(subject_registers(subject.code));
}

static bool ends_as(struct registers from, const struct outcome *truth)
{
	struct outcome got = finish(from);

	return same_registers(&got.registers, &truth->registers) && got.vector == truth->vector;
}

/* A thread can be taken out at any instruction of a body, and go on at home. */
static void check_body(const struct example *one, struct registers from,
		       const struct outcome *truth)
{
	struct instruction instruction = decoded(one->word, HOME);
	struct relocated_code body;

	REQUIRE(relocated_build(&instruction, 1, AWAY, &body));
	subject_write(AWAY, body.code, body.size);
	registers_set_pc(&from, AWAY);
	clear_vector();
	CHECK(ends_as(from, truth), "%s", one->text);
	for (size_t i = 0; i < body.point_count; i++) {
		clear_vector();

		struct registers at = subject_run_to(from, AWAY + body.points[i].offset);

		if (registers_pc(&at) == AWAY + body.points[i].offset)
			relocated_leave(&body.points[i], &at, &subject_memory);
		CHECK(ends_as(at, truth), "%s, left at %d", one->text, body.points[i].offset);
	}
}

static void check(const struct example *one, struct registers from, bool with_body)
{
	struct instruction instruction = decoded(one->word, HOME);

	CHECK(instruction.kind == one->kind, "%s", one->text);
	subject_write_word(HOME, one->word);
	clear_vector();

	struct outcome truth = finish(from);
	struct registers emulated = from;
	bool can_emulate = instruction_can_emulate(&instruction, false);

	CHECK(instruction_emulate(&instruction, &emulated, &subject_memory) == can_emulate &&
		      same_registers(&emulated, can_emulate ? &truth.registers : &from),
	      "%s, emulated", one->text);
	if (with_body)
		check_body(one, from, &truth);
}

static void all_but_conditions(void)
{
	static const uint64_t literal[] = {0x8877665584332211, 0xffeeddccbbaa0099};
	const struct example examples[] = {
		EXAMPLE("adds x1, x2, x3", PLAIN),
		EXAMPLE("stp x29, x30, [sp, #-16]!", PLAIN),
		EXAMPLE("nop", NOP),
		EXAMPLE("bti c", LANDING),
		EXAMPLE("paciasp", LANDING),
		EXAMPLE("adr x5, . - 4093", PLAIN),
		EXAMPLE("adr xzr, .", PLAIN),
		EXAMPLE(".inst 0xf0ffffc5 // adrp x5, five pages down", PLAIN),
		EXAMPLE("ldr w5, . + 64", PLAIN),
		EXAMPLE("ldr x30, . + 64", PLAIN),
		EXAMPLE("ldr xzr, . + 64", PLAIN),
		EXAMPLE("ldrsw x5, . + 64", PLAIN),
		EXAMPLE("ldr s3, . + 64", PLAIN),
		EXAMPLE("ldr d3, . + 64", PLAIN),
		EXAMPLE("ldr q3, . + 64", PLAIN),
		EXAMPLE("prfm pldl1keep, . + 64", PLAIN),
		EXAMPLE("b . - 32", JUMP),
		EXAMPLE("b.al . + 32", JUMP),
		EXAMPLE("bl . + 32", CALL),
		EXAMPLE("br x9", JUMP_INDIRECT),
		EXAMPLE("blr x9", CALL_INDIRECT),
		EXAMPLE("ret", RETURN),
		EXAMPLE("ret x9", RETURN),
		EXAMPLE("svc #0", SYSTEM_CALL),
	};
	const struct example through_link = EXAMPLE("blr x30", CALL_INDIRECT);

	subject_start();
	subject_write(LITERAL, literal, sizeof(literal));

	struct registers from = subject_registers(HOME);

	from.words[X8] = SYS_getpid;
	from.words[X9] = ELSEWHERE;
	from.words[LR] = ELSEWHERE + 8;
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		check(&examples[i], from, true);
	check(&through_link, from, false);
	subject_end();
}

static void conditions(void)
{
	static const uint64_t values[] = {0, 1 << 3, UINT64_C(1) << 32, UINT64_C(1) << 63};
	const struct example examples[] = {
		EXAMPLE("cbz w4, . + 32", BRANCH),	 EXAMPLE("cbnz x4, . - 32", BRANCH),
		EXAMPLE("cbz xzr, . + 32", BRANCH),	 EXAMPLE("tbz w4, #3, . - 32", BRANCH),
		EXAMPLE("tbnz x4, #63, . + 32", BRANCH), EXAMPLE("tbz x4, #32, . + 32", BRANCH),
	};

	subject_start();

	struct registers from = subject_registers(HOME);

	for (size_t i = 0; i < ARRAY_SIZE(examples) * ARRAY_SIZE(values); i++) {
		from.words[X4] = values[i % ARRAY_SIZE(values)];
		check(&examples[i / ARRAY_SIZE(values)], from, true);
	}
	for (uint32_t condition = 0; condition < ALWAYS; condition++) {
		struct example one = EXAMPLE("b.eq . + 32", BRANCH);

		one.word |= condition;
		for (uint64_t flags = 0; flags < 16; flags++) {
			from.words[DWARF_FLAGS] = flags << FLAGS_SHIFT;
			check(&one, from, flags == 0 || flags == 6 || flags == 9);
		}
	}
	subject_end();
}

static bool builds(uint32_t word, uint64_t distance, struct relocated_code *body)
{
	const uint64_t home = UINT64_C(1) << 32;
	struct instruction instruction = decoded(word, home);

	return relocated_build(&instruction, 1, home + distance, body);
}

static void what_cannot_be_built(void)
{
	const uint64_t far = UINT64_C(1) << 27;
	struct relocated_code body;

	CU_ASSERT(!builds(ASSEMBLED("blr x30"), 4096, &body));
	CU_ASSERT(!builds(ASSEMBLED("blraa x1, x30"), 4096, &body));
	CU_ASSERT(!builds(ASSEMBLED("brk #0"), 4096, &body));
	CU_ASSERT(!builds(ASSEMBLED(".inst 0x19010440 // cpyfp"), 4096, &body));
	CU_ASSERT(builds(ASSEMBLED("bl ."), far - 64, &body));
	CU_ASSERT(!builds(ASSEMBLED("bl ."), far, &body));
	CU_ASSERT(!builds(ASSEMBLED("svc #0"), 2 * far, &body));

	/* From afar, a trap takes the place of the jump back. */
	CU_ASSERT(builds(ASSEMBLED("add x0, x0, #1"), 2 * far, &body));
	CU_ASSERT_EQUAL(read_word(body.code + body.size - WORD_SIZE), OP_BRK);
}

UNIT_MAIN("move", TEST(all_but_conditions), TEST(conditions), TEST(what_cannot_be_built))

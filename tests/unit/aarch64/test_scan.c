/* What is read from the code around an instruction, and decode() against objdump. */
#include <dlfcn.h>

#include "arch/aarch64/machine.h"
#include "arch/flow.h"
#include "unit/workshop.h"

#define PIECE(name, text)                                                                         \
	extern __attribute__((visibility("hidden"))) const uint8_t name[], name##_end[];          \
	__asm__(".arch armv8.5-a\n.pushsection .rodata\n.balign 16\n" #name ":\n" text "\n" #name \
		"_end:\n.popsection")
#define AT(name, index) \
	((struct code_context){name, (size_t)(name##_end - (name)), (size_t)WORD_SIZE * (index)})

PIECE(exchange, "mov x3, x0; 1: ldaxr x0, [x2]; cmp x0, x3; b.ne 2f; b 3f; 2: ret;"
		"3: stlxr w4, x1, [x2]; cbnz w4, 1b; casp x0, x1, x2, x3, [x4]; ret");

static void exclusive_sequences(void)
{
	static const bool inside[] = {0, 0, 1, 1, 1, 0, 1, 0, 0, 0};

	for (size_t i = 0; i < ARRAY_SIZE(inside); i++)
		CHECK(!code_why_no_probe(AT(exchange, i)) == !inside[i], "%zu", i);
}

PIECE(pooled, "ldr q0, 1f; ldr w0, 2f; cbz x0, 3f; ret; 3: udf #0; ret; .balign 16, 0;"
	      "1: .quad -1, -1; 2: nop; .word 0, 0");

static size_t data_at(struct code_context place)
{
	struct code_data data;

	REQUIRE(code_data_find(place.code, place.size, &data));

	size_t size = code_data_at(&data, place.offset);

	free(data.words);
	return size;
}

static void literal_pools(void)
{
	CU_ASSERT_EQUAL(data_at(AT(pooled, 4)), 0);
	CU_ASSERT_EQUAL(data_at(AT(pooled, 6)), 8);
	CU_ASSERT_EQUAL(data_at(AT(pooled, 8)), 16);
	CU_ASSERT_EQUAL(data_at(AT(pooled, 12)), 4);
	CU_ASSERT_EQUAL(data_at(AT(pooled, 13)), 8);
}

/* Each round is six instructions, a table of three words and a literal of two. */
PIECE(long_function, ".rept 20000; adr x1, 1f; ldr w0, [x1]; cbz w0, 2f; ldr x2, 3f; b 4f;"
		     "1: .word 1, 2, 3; 2: b 4f; 3: .quad -1; 4: ; .endr; ret");

/* To look at all of the function at each place would take too long. */
static void data_in_a_long_function(void)
{
	struct code_context all = AT(long_function, 0);
	struct code_data data;
	size_t words = 0;

	REQUIRE(code_data_find(all.code, all.size, &data));
	for (size_t at = 0, size; at < all.size; at += MAX(size, WORD_SIZE)) {
		size = code_data_at(&data, at);
		words += size / WORD_SIZE;
	}
	free(data.words);
	CU_ASSERT_EQUAL(words, 20000 * (3 + 2));
}

PIECE(large_frame, "sub x20, sp, #512; stp x29, x30, [x20, #-8]; mov sp, x20; mov sp, x29");

static void data_below_the_stack_pointer(void)
{
	for (size_t i = 0; i < 4; i++)
		CHECK(!code_why_no_jump(AT(large_frame, i)) == (i != 2), "%zu", i);
}

PIECE(wrapper, "cmn x0, #17; b.hi 1f; ldp x29, x30, [sp], #16; ret; 1: neg w0, w0; bl 1b");
PIECE(keeps_it, "cbz x0, 1f; ret; 1: add x0, x1, x17; ret");
PIECE(goes_anywhere, "br x3");

static bool read_own(void *context, uint64_t runtime_address, void *out, size_t size)
{
	(void)context;
	return memcpy(out, as_pointer(runtime_address), size);
}

static void dead_scratch_registers(void)
{
	const struct memory memory = {read_own, NULL};

	CU_ASSERT(scratch_is_dead(&memory, (uintptr_t)wrapper, X17));
	CU_ASSERT(!scratch_is_dead(&memory, (uintptr_t)keeps_it, X17));
	CU_ASSERT(scratch_is_dead(&memory, (uintptr_t)keeps_it, X16));
	CU_ASSERT(!scratch_is_dead(&memory, (uintptr_t)goes_anywhere, X17));
}

PIECE(plt, "bti c; adr x16, .; ldr x17, [x16, #8]; add x16, x16, #8; autia1716; br x17");
PIECE(virtual_call, "ldr x16, [x0]; ldr x16, [x16, #8]; br x16");

static void stubs(void)
{
	CU_ASSERT(flow_is_stub(NULL, plt, AT(plt, 0).size));
	CU_ASSERT(!flow_is_stub(NULL, virtual_call, AT(virtual_call, 0).size));
	CU_ASSERT(!flow_is_stub(NULL, wrapper, AT(wrapper, 0).size));
}

static enum instruction_kind listed_kind(const char *name, bool has_address)
{
	static const struct {
		const char *name;
		enum instruction_kind kind;
	} kinds[] = {
		{"b", INSTRUCTION_JUMP},	   {"bl", INSTRUCTION_CALL},
		{"br", INSTRUCTION_JUMP_INDIRECT}, {"blr", INSTRUCTION_CALL_INDIRECT},
		{"ret", INSTRUCTION_RETURN},	   {"nop", INSTRUCTION_NOP},
		{"bti", INSTRUCTION_LANDING},	   {"paciasp", INSTRUCTION_LANDING},
		{"svc", INSTRUCTION_SYSTEM_CALL},  {"brk", INSTRUCTION_HALT},
		{"udf", INSTRUCTION_HALT},
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(kinds[i].name, name) == 0)
			return kinds[i].kind;
	if (!strncmp(name, "cpy", 3) || !strncmp(name, "set", 3))
		return INSTRUCTION_FIXED;
	return has_address && strchr("bct", name[0]) ? INSTRUCTION_BRANCH : INSTRUCTION_PLAIN;
}

/* "ADDRESS:\tWORD \tNAME\tOPERANDS", where one that is relative to the pc is "ADDRESS <NAME>". */
static bool agrees(char *line)
{
	uint64_t address = strtoull(line, &line, 16), listed = 0;
	uint32_t word = (uint32_t)strtoul(line + 1, &line, 16);
	char *operand = strstr(line, " <");
	struct instruction got;

	while (operand && operand[-1] != ' ' && operand[-1] != '\t')
		operand--;
	if (operand)
		listed = strtoull(operand, NULL, 16);
	line += strspn(line, " \t");
	line[strcspn(line, "\t\n")] = '\0';
	return decode(NULL, (const uint8_t *)&word, sizeof(word), address, &got) &&
	       got.kind == listed_kind(line, operand) &&
	       (is_adrp(word) ? relative_address(word, address) : got.target | got.near) == listed;
}

static void all_of_libc(void)
{
	size_t count = 0, wrong = 0;
	char line[1024];
	Dl_info library;

	workshop_enter("objdump");
	REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
	REQUIRE(shell("cp '%s' libc && objdump -d libc >listing", library.dli_fname));

	FILE *listing = fopen("listing", "re");

	REQUIRE(listing);
	while (fgets(line, sizeof(line), listing)) {
		if (line[0] != ' ' || !strstr(line, ":\t"))
			continue;
		count++;
		if (!agrees(line) && wrong++ < 20)
			fprintf(stderr, "%s\n", line);
	}
	fclose(listing);
	CU_ASSERT(count > 100000 && wrong == 0);
}

UNIT_MAIN("scan", TEST(exclusive_sequences), TEST(literal_pools), TEST(data_in_a_long_function),
	  TEST(data_below_the_stack_pointer), TEST(dead_scratch_registers), TEST(stubs),
	  TEST(all_of_libc))

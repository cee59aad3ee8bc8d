/* The rarer forms of operands, those that cannot be read, and text that is no operand at all. */
#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "arch/dialects.h"
#include "arch/operand_parser.h"
#include "arch/register_names.h"
#include "unit/model_machine.h"
#include "unit/workshop.h"

#define SYM UINT64_C(0x12ab8)
#define R model_register
#define M model_memory
#define S(size, value) extend(value, size, true)
#define U(size, value) extend(value, size, false)

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	RIP = 16,
	XMM0,
	RFLAGS = 49
};

static const char *look_up(void *context, const char *name, enum symbol_use use, uint64_t *out)
{
	(void)context;
	if (strcmp(name, "sym") != 0 && strcmp(name, "count.0") != 0 && strcmp(name, "größe") != 0)
		return "is unknown";
	*out = use == SYMBOL_THREAD_OFFSET ? (uint64_t)-16 : use == SYMBOL_GOT_OFFSET ? 0x40 : SYM;
	return NULL;
}

static const struct dialect *dialect_of(uint16_t machine)
{
	return dialect_for(machine, machine != EM_386 && machine != EM_ARM);
}

/* From a copy with no NUL, so that a sanitizer sees any read past the length. */
static struct operand parse_bytes(uint16_t machine, const char *text, size_t length)
{
	const struct symbol_source symbols = {look_up, NULL};
	AUTO_FREE char *copy = malloc(MAX(length, 1));
	struct operand operand;

	REQUIRE(copy);
	operand_parse(dialect_of(machine), memcpy(copy, text, length), length, &symbols, &operand);
	return operand;
}

static struct operand parse(uint16_t machine, const char *text)
{
	return parse_bytes(machine, text, strlen(text));
}

static void reads(uint16_t machine, const char *text, uint64_t truth)
{
	struct operand operand = parse(machine, text);

	CHECK(!operand.unreadable[0] && model_fetch(&operand.fetch) == truth,
	      "%s: %" PRIx64 ", not %" PRIx64 " %s", text, model_fetch(&operand.fetch), truth,
	      operand.unreadable);
}

static void x86_64_forms(void)
{
	reads(EM_X86_64, "8@(%rsp)", M(R(RSP)));
	reads(EM_X86_64, "1@-96(%rbp,%rax,8)", U(1, M(R(RBP) + R(RAX) * 8 - 96)));
	reads(EM_X86_64, "-2@(%rdi,%rsi)", S(2, M(R(RDI) + R(RSI))));
	reads(EM_X86_64, "4@sym(,%rax,4)", U(4, M(MODEL_BIAS + SYM + R(RAX) * 4)));
	reads(EM_X86_64, "4@sym+8(%rip)", U(4, M(MODEL_BIAS + SYM + 8)));
	reads(EM_X86_64, "4@-4+sym(%rip)", U(4, M(MODEL_BIAS + SYM - 4)));
	reads(EM_X86_64, "4@count.0(%rip)", U(4, M(MODEL_BIAS + SYM)));
	reads(EM_X86_64, "8@größe(%rip)", M(MODEL_BIAS + SYM));
	reads(EM_X86_64, "8@sym", M(MODEL_BIAS + SYM));
	reads(EM_X86_64, "-8@-8+4(%rbp)", M(R(RBP) - 4));
	reads(EM_X86_64, "8@0x10(%r8)", M(R(R8) + 16));
	reads(EM_X86_64, "8@4(%eax)", M(U(4, R(RAX) + 4)));
	reads(EM_X86_64, "-4@$-1", UINT64_MAX);
	reads(EM_X86_64, "4@$-1", UINT32_MAX);
	reads(EM_X86_64, "-1@$200", (uint64_t)-56);
	reads(EM_X86_64, "8@$18446744073709551615", UINT64_MAX);
	reads(EM_X86_64, "-8@$-9223372036854775808", UINT64_C(1) << 63);
	reads(EM_X86_64, "8@$sym+2", MODEL_BIAS + SYM + 2);
	reads(EM_X86_64, "1@%ah", U(1, R(RAX) >> 8));
	reads(EM_X86_64, "-1@%dh", S(1, R(RDX) >> 8));
	reads(EM_X86_64, "-1@%rsi", S(1, R(RSI)));
	reads(EM_X86_64, "-8@%ecx", S(4, R(RCX)));
	reads(EM_X86_64, "8f@%rax", R(RAX));
	reads(EM_X86_64, "4f@%xmm1", U(4, R(XMM0 + 1)));
	reads(EM_X86_64, "-4f@%xmm15", U(4, R(XMM0 + 15)));
	reads(EM_X86_64, "8@%xmm0", R(XMM0));
	reads(EM_X86_64, "4@%fs:sym@tpoff", U(4, M(MODEL_THREAD - 16)));
	reads(EM_X86_64, "4@%fs:4+sym@TPOFF(,%rbx,4)", U(4, M(MODEL_THREAD - 12 + R(RBX) * 4)));
	reads(EM_X86_64, "8@%fs:(%rax)", M(MODEL_THREAD + R(RAX)));
	reads(EM_X86_64, "8@sym@tpoff+8(%rax)", M(R(RAX) - 8));
	reads(EM_X86_64, "%rbx", R(RBX));
	reads(EM_X86_64, "%ebx", S(4, R(RBX)));
	reads(EM_X86_64, "-4(%rbp)", M(R(RBP) - 4));
	reads(EM_X86_64, "$7", 7);
}

static void other_forms(void)
{
	reads(EM_386, "-4@40+sym@GOTOFF(%ebx)", S(4, M(U(4, R(3) + 0x40 + 40))));
	reads(EM_386, "4@%gs:sym@ntpoff", U(4, M(U(4, MODEL_THREAD - 16))));
	reads(EM_386, "-8@8(%esp)", M(U(4, R(4) + 8)));
	reads(EM_386, "1@%sil", U(1, R(6)));
	reads(EM_AARCH64, "-1@[x0, x1]", S(1, M(R(0) + R(1))));
	reads(EM_AARCH64, "8@[x2, x3, lsl 3]", M(R(2) + R(3) * 8));
	reads(EM_AARCH64, "8@[x29, #-8]", M(R(29) - 8));
	reads(EM_AARCH64, "4@[x21, #:lo12:sym+4]", U(4, M(R(21) + 0xabc)));
	reads(EM_AARCH64, "-8@v0", R(64));
	reads(EM_AARCH64, "4f@s31", U(4, R(95)));
	reads(EM_AARCH64, "8@xzr", 0);
	reads(EM_AARCH64, "8@sp", R(31));
	reads(EM_ARM, "4@[r1, ip, lsl #2]", U(4, M(U(4, R(1) + R(12) * 4))));
	reads(EM_ARM, "-4@#-1", UINT64_MAX);
	reads(EM_PPC64, "8@9,10", M(R(9) + R(10)));
	reads(EM_PPC64, "8@0,10", M(R(10)));
	reads(EM_PPC64, "8@0", R(0));
	reads(EM_PPC64, "8@-8(%r31)", M(R(31) - 8));
	reads(EM_PPC64, "-4@i-1", UINT64_MAX);
	reads(EM_RISCV, "8@zero", 0);
	reads(EM_RISCV, "8@t3", R(28));
	reads(EM_RISCV, "8f@fa0", R(42));
	reads(EM_RISCV, "8@%lo(sym)(a5)", M(R(15) + 0xab8 - 0x1000));
	reads(EM_S390, "8@8(%r1,%r2)", M(R(1) + R(2) + 8));
	reads(EM_S390, "8f@%f1", R(20));
	reads(EM_S390, "4f@%f2", R(17) >> 32);
}

static void types_and_sizes(void)
{
	static const struct {
		const char *text;
		enum sdtrace_type type;
		size_t size;
	} cases[] = {
		{"-4@%eax", SDTRACE_TYPE_SIGNED, 4},	{"2@%ax", SDTRACE_TYPE_UNSIGNED, 2},
		{"8f@%rax", SDTRACE_TYPE_FLOAT, 8},	{"-4f@%eax", SDTRACE_TYPE_FLOAT, 4},
		{"16f@(%rsp)", SDTRACE_TYPE_FLOAT, 16}, {"-4@nowhere", SDTRACE_TYPE_SIGNED, 4},
		{"8(%rsp)", SDTRACE_TYPE_SIGNED, 8},	{"%al", SDTRACE_TYPE_SIGNED, 1},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct operand operand = parse(EM_X86_64, cases[i].text);

		CHECK(operand.type == cases[i].type && operand.size == cases[i].size, "%s",
		      cases[i].text);
	}
}

static void unreadable_forms_say_why(void)
{
	static const struct {
		uint16_t machine;
		const char *text, *reason;
	} cases[] = {
		{EM_X86_64, "70000@(%rax)", "70000 bytes wide"},
		{EM_X86_64, "3@%eax", "3 bytes wide"},
		{EM_X86_64, "0@%eax", "0 bytes wide"},
		{EM_X86_64, "8@", "ends too soon"},
		{EM_X86_64, "8@(%rax", "ends too soon"},
		{EM_X86_64, "8@%xmm16", "'xmm16' is not a register"},
		{EM_X86_64, "8@%rax)", "')' is not understood"},
		{EM_X86_64, "8@(%rax,%rbx,3)", "scale"},
		{EM_X86_64, "8@16(%rip)", "never assembled"},
		{EM_X86_64, "8@other(%rip)", "symbol 'other' is unknown"},
		{EM_X86_64, "8@sym@GOTPCREL(%rip)", "@GOTPCREL"},
		{EM_X86_64, "8@sym@dtpoff(%rax)", "@dtpoff"},
		{EM_X86_64, "8@$sym-sym", "combines symbols"},
		{EM_X86_64, "8@$18446744073709551616", "wider than 64 bits"},
		{EM_X86_64, "8@%gs:0", "'gs' is not a register"},
		{EM_X86_64, "-4@DWORD PTR -4[rbp]", "Intel syntax"},
		{EM_X86_64, "-4@edi", "Intel syntax"},
		{EM_386, "-8@%eax", "two registers"},
		{EM_ARM, "8@r2", "two registers"},
		{EM_AARCH64, "4@[x21, #:lo12:.LANCHOR2]", "'.LANCHOR2'"},
		{EM_AARCH64, "4@[x0, w1, sxtw 2]", "extended"},
		{EM_AARCH64, "8@[x0], 8", "not understood"},
		{EM_AARCH64, "8@x31", "'x31'"},
		{EM_PPC64, "8@32", "'32' is not a register"},
		{EM_MIPS, "8@$4", "architecture"},
		{EM_MIPS, "09@$4", "architecture"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct operand operand = parse(cases[i].machine, cases[i].text);

		CHECK(strstr(operand.unreadable, cases[i].reason), "%s: '%s'", cases[i].text,
		      operand.unreadable);
	}
}

static void splitting(void)
{
	static const char *const cases[][2] = {
		{"", ""},
		{"  8@%rax \t-4@$1 ", "8@%rax|-4@$1|"},
		{"8@[sp, 112] -4@[x0, x1, lsl 2] 4@5", "8@[sp, 112]|-4@[x0, x1, lsl 2]|4@5|"},
		{"%rax -4(%rbp) $1", "%rax|-4(%rbp)|$1|"},
		{"[sp, 8] x1", "[sp, 8]|x1|"},
		{"8@[sp, 4@x1", "8@[sp,|4@x1|"},
		{"-4@DWORD PTR -4[rbp] 8@OFFSET FLAT:x 8@rax",
		 "-4@DWORD PTR -4[rbp]|8@OFFSET FLAT:x|8@rax|"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *rest = cases[i][0], *text;
		char joined[128] = "", *end = joined;

		for (size_t length; operand_next(&rest, &text, &length);)
			end += sprintf(end, "%.*s|", (int)length, text);
		CHECK(strcmp(joined, cases[i][1]) == 0, "%s", joined);
	}
}

static void registers_by_name(void)
{
	const struct {
		const char *name;
		uint64_t value;
	} cases[] = {
		{"rdx", R(RDX)},       {"esi", U(4, R(RSI))},
		{"r15w", U(2, R(15))}, {"bh", U(1, R(RBX) >> 8)},
		{"rip", R(RIP)},       {"rflags", R(RFLAGS)},
		{"xmm15", R(32)},      {"eflags", U(4, R(RFLAGS))},
	};
	static const char *const wrong[] = {"", "r", "r7", "r16", "r08", "r8x", "%rax", "raxx"};
	struct fetch fetch;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK(dialect_register(dialect_of(EM_X86_64), cases[i].name, &fetch) &&
			      model_fetch(&fetch) == cases[i].value,
		      "%s", cases[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		CHECK(!dialect_register(dialect_of(EM_X86_64), wrong[i], &fetch), "%s", wrong[i]);
}

static void token_soup_gives_a_plan_or_a_reason(void)
{
	static const uint16_t machines[] = {EM_X86_64, EM_386,	 EM_AARCH64, EM_ARM,
					    EM_PPC64,  EM_RISCV, EM_S390};
	static const char *const tokens[] = {
		"8@",
		"-4@",
		"4f@",
		"%",
		"rax",
		"x1",
		"r3",
		"a0",
		"rip",
		"(",
		")",
		"[",
		"]",
		",",
		" ",
		"+",
		"-",
		"#",
		"$",
		"i",
		"0x",
		"9",
		"sym",
		"@",
		"tpoff",
		"%fs:",
		"lsl",
		":lo12:",
		"%lo(",
		"\xff",
		"99999999999999999999",
	};
	size_t readable = 0, wrong = 0;

	for (uint64_t round = 0; round < 300000; round++) {
		char text[256] = "", *end = text;
		uint64_t dice = model_scramble(round);

		for (uint64_t count = round % 9; count > 0; count--, dice = model_scramble(dice))
			end = stpcpy(end, tokens[(dice >> 8) % ARRAY_SIZE(tokens)]);

		struct operand operand = parse(machines[round % ARRAY_SIZE(machines)], text);

		if (operand.unreadable[0])
			continue;
		readable++;
		wrong += operand.size == 0 || (operand.is_address && operand.size <= 8) ||
			 operand.fetch.step_count > 2;
	}
	CU_ASSERT(readable > 1000);
	CU_ASSERT_EQUAL(wrong, 0);
	CU_ASSERT(parse_bytes(EM_X86_64, "8@%rax\0x", 8).unreadable[0]);
}

UNIT_MAIN("operand forms", TEST(x86_64_forms), TEST(other_forms), TEST(types_and_sizes),
	  TEST(unreadable_forms_say_why), TEST(splitting), TEST(registers_by_name),
	  TEST(token_soup_gives_a_plan_or_a_reason))

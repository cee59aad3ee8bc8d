/*
 * Every operand met in 105 real files. The truth comes from an assembler: each operand is put in an
 * instruction that reads it, and the bits of that instruction are run on the model machine.
 */
#include <elf.h>
#include <inttypes.h>

#include "arch/dialects.h"
#include "arch/operand_parser.h"
#include "base/vec.h"
#include "unit/model_machine.h"
#include "unit/workshop.h"

#define SLOT 16 /* bytes for each instruction */
#define STATS 0x4000
#define BUFFERS 0x5000

struct row {
	char text[64];
	const char *place; /* after the size */
	size_t size;
	bool is_signed;
};

struct architecture {
	const char *name; /* in the table */
	const char *target;
	uint16_t machine;
	bool is_64_bit;
	void (*write)(FILE *source, const struct row *row);
	uint64_t (*run)(const uint8_t *code);
};

static uint64_t bits(uint64_t word, unsigned low, unsigned count)
{
	return word >> low & ((UINT64_C(1) << count) - 1);
}

static uint64_t signed_bits(uint64_t word, unsigned low, unsigned count)
{
	uint64_t sign = UINT64_C(1) << (count - 1);

	return (bits(word, low, count) ^ sign) - sign;
}

static uint64_t register_at(uint64_t word, unsigned low, unsigned count)
{
	return model_register((unsigned)bits(word, low, count));
}

static uint64_t word_at(const uint8_t *code, size_t size, bool big_endian)
{
	struct cursor cursor = cursor_over(code, size, big_endian);

	return cursor_unsigned(&cursor, size);
}

static void write_x86(FILE *source, const struct row *row)
{
	static const char *const destinations[] = {
		[1] = "al", [2] = "ax", [4] = "eax", [8] = "rax"};
	const char *modifier = strstr(row->place, "@GOTOFF");

	if (row->place[0] == '%') {
		fprintf(source, "mov %s, %s\n", row->place, row->place);
		return;
	}
	/* The model's global offset table is at 0. */
	if (modifier)
		fprintf(source, "mov %.*s%s", (int)(modifier - row->place), row->place,
			modifier + strlen("@GOTOFF"));
	else
		fprintf(source, "mov %s", row->place);
	fprintf(source, ", %%%s\n", destinations[row->size]);
}

static uint64_t run_x86(const uint8_t *code, bool is_64_bit)
{
	static const unsigned dwarf_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
	static const unsigned dwarf_32[] = {0, 1, 2, 3, 4, 5, 6, 7};
	const unsigned *dwarf = is_64_bit ? dwarf_64 : dwarf_32;
	struct cursor bytes = cursor_over(code + (code[0] == 0x66), SLOT - 1, false);
	uint64_t rex = is_64_bit && bytes.at[0] >> 4 == 4 ? cursor_unsigned(&bytes, 1) : 0;
	uint64_t opcode = cursor_unsigned(&bytes, 1);

	if (opcode == 0xb0 || opcode == 0xb8)
		return cursor_unsigned(&bytes, 8);

	uint64_t modrm = cursor_unsigned(&bytes, 1), mode = modrm >> 6, base = modrm & 7;

	if (opcode == 0xc7)
		return (uint64_t)cursor_signed(&bytes, 4);
	if (opcode == 0x88 || opcode == 0x89)
		return model_register(dwarf[bits(modrm, 3, 3) | bits(rex, 2, 1) << 3]);
	REQUIRE(opcode == 0x8a || opcode == 0x8b);
	if (mode == 0 && base == 5)
		return model_memory(MODEL_BIAS + cursor_unsigned(&bytes, 4));
	if (base == 4)
		REQUIRE(cursor_unsigned(&bytes, 1) == 0x24); /* no index */

	uint64_t address = model_register(dwarf[base | (rex & 1) << 3]) +
			   (mode ? (uint64_t)cursor_signed(&bytes, mode == 1 ? 1 : 4) : 0);

	return model_memory(is_64_bit ? address : (uint32_t)address);
}

static uint64_t run_x86_64(const uint8_t *code)
{
	return run_x86(code, true);
}

static uint64_t run_i386(const uint8_t *code)
{
	return run_x86(code, false);
}

static void write_arm64(FILE *source, const struct row *row)
{
	fprintf(source, row->place[0] == '[' ? "ldrb w0, %s\n" : "mov x0, %s\n", row->place);
}

static uint64_t run_arm64(const uint8_t *code)
{
	uint64_t word = word_at(code, 4, false);
	uint64_t wide = bits(word, 5, 16) << 16 * bits(word, 21, 2);

	switch (word >> 24) {
	case 0xaa: /* orr */
		return register_at(word, 16, 5);
	case 0xd2: /* movz */
		return wide;
	case 0x92: /* movn */
		return ~wide;
	default:
		REQUIRE(word >> 24 == 0x39);
		return model_memory(register_at(word, 5, 5) + bits(word, 10, 12));
	}
}

static void write_arm(FILE *source, const struct row *row)
{
	fprintf(source, row->place[0] == '[' ? "ldr r0, %s\n" : "mov r0, %s\n", row->place);
}

static uint64_t run_arm(const uint8_t *code)
{
	uint64_t word = word_at(code, 4, false), offset = bits(word, 0, 12);

	if (word >> 20 == 0xe1a)
		return register_at(word, 0, 4);
	if (word >> 20 == 0xe3a) /* a byte, rotated */
		return (bits(word, 0, 8) << 32 | bits(word, 0, 8)) >> 2 * bits(word, 8, 4);
	REQUIRE(word >> 24 == 0xe5);
	return model_memory(
		(uint32_t)(register_at(word, 16, 4) + (bits(word, 23, 1) ? offset : -offset)));
}

/* The "i" is there to be pasted to a mnemonic: add, or addi. */
static void write_ppc64(FILE *source, const struct row *row)
{
	if (strchr(row->place, '('))
		fprintf(source, "lbz 3, %s\n", row->place);
	else if (row->place[0] == 'i')
		fprintf(source, "addi 3, 0, %s\n", row->place + 1);
	else
		fprintf(source, "add 3, 0, %s\n", row->place);
}

static uint64_t run_ppc64(const uint8_t *code)
{
	uint64_t word = word_at(code, 4, false);

	if (word >> 26 == 14)
		return signed_bits(word, 0, 16);
	if (word >> 26 == 31)
		return register_at(word, 11, 5);
	REQUIRE(word >> 26 == 34);
	return model_memory(register_at(word, 16, 5) + signed_bits(word, 0, 16));
}

static void write_riscv64(FILE *source, const struct row *row)
{
	fprintf(source, ".option norvc\n");
	fprintf(source, strchr(row->place, '(') ? "lb a0, %s\n" : "add a0, zero, %s\n", row->place);
}

static uint64_t run_riscv64(const uint8_t *code)
{
	uint64_t word = word_at(code, 4, false);

	if (bits(word, 0, 7) == 0x33)
		return register_at(word, 20, 5);
	if (bits(word, 0, 7) == 0x13)
		return signed_bits(word, 20, 12);
	REQUIRE(bits(word, 0, 7) == 0x03);
	return model_memory(register_at(word, 15, 5) + signed_bits(word, 20, 12));
}

static void write_s390x(FILE *source, const struct row *row)
{
	const char *mnemonic = row->place[0] == '%'	 ? "lgr"
			       : strchr(row->place, '(') ? "lg"
							 : "lgfi";

	fprintf(source, "%s %%r1, %s\n", mnemonic, row->place);
}

static uint64_t run_s390x(const uint8_t *code)
{
	uint64_t word = word_at(code, 6, true);

	if (word >> 32 == 0xb904)
		return register_at(word, 16, 4);
	if (word >> 32 == 0xc011)
		return signed_bits(word, 0, 32);
	REQUIRE(word >> 32 == 0xe310);
	return model_memory(register_at(word, 28, 4) + bits(word, 16, 12) +
			    (signed_bits(word, 8, 8) << 12));
}

static const struct architecture architectures[] = {
	{"x86-64", "x86_64", EM_X86_64, true, write_x86, run_x86_64},
	{"i386", "i386", EM_386, false, write_x86, run_i386},
	{"arm64", "aarch64", EM_AARCH64, true, write_arm64, run_arm64},
	{"armhf", "armv7-linux-gnueabihf", EM_ARM, false, write_arm, run_arm},
	{"ppc64el", "powerpc64le", EM_PPC64, true, write_ppc64, run_ppc64},
	{"riscv64", "riscv64", EM_RISCV, true, write_riscv64, run_riscv64},
	{"s390x", "s390x", EM_S390, true, write_s390x, run_s390x},
};

static const char *look_up(void *context, const char *name, enum symbol_use use, uint64_t *out)
{
	(void)context, (void)use;
	*out = strcmp(name, "NBuffers") == 0 ? BUFFERS : STATS;
	return *out == BUFFERS || strcmp(name, "CheckpointStats") == 0 ? NULL : "is unknown";
}

/* Steps to the next row of an architecture. */
static bool next_row(FILE *table, const char *architecture, struct row *row)
{
	char name[16], *end;

	while (fscanf(table, "%15[^\t]\t%63[^\t]\t%*s ", name, row->text) == 2) {
		if (strcmp(name, architecture) != 0)
			continue;

		long size = strtol(row->text, &end, 10);

		row->place = end + 1;
		row->size = (size_t)labs(size);
		row->is_signed = size < 0;
		return true;
	}
	return false;
}

static void check_row(const struct architecture *architecture, const struct row *row,
		      const uint8_t *code)
{
	const struct dialect *dialect = dialect_for(architecture->machine, architecture->is_64_bit);
	const struct symbol_source symbols = {look_up, NULL};
	uint64_t truth = extend(architecture->run(code), row->size, row->is_signed);
	const char *rest = row->text, *text;
	struct operand operand;
	size_t length;

	REQUIRE(operand_next(&rest, &text, &length));
	operand_parse(dialect, text, length, &symbols, &operand);
	CHECK(length == strlen(row->text) && !operand.unreadable[0] && operand.size == row->size &&
		      operand.type ==
			      (row->is_signed ? SDTRACE_TYPE_SIGNED : SDTRACE_TYPE_UNSIGNED) &&
		      model_fetch(&operand.fetch) == truth,
	      "%s %s: %" PRIx64 ", not %" PRIx64 " %s", architecture->name, row->text,
	      model_fetch(&operand.fetch), truth, operand.unreadable);
}

static size_t check_architecture(FILE *table, const struct architecture *architecture)
{
	AUTO_VEC struct bytes code = {0};
	FILE *source = fopen("rows.s", "we");
	size_t count = 0;
	struct row row;

	REQUIRE(source);
	fprintf(source, ".set CheckpointStats, %d\n.set NBuffers, %d\n.data\n", STATS, BUFFERS);
	for (rewind(table); next_row(table, architecture->name, &row);) {
		architecture->write(source, &row);
		fprintf(source, ".balign %d, 0\n", SLOT);
	}
	REQUIRE(fclose(source) == 0);
	/* objcopy's generic formats read the sections of any machine. */
	REQUIRE(shell("clang --target=%s -c rows.s && "
		      "objcopy -I elf%d-%s -O binary -j .data rows.o rows.bin",
		      architecture->target, architecture->is_64_bit ? 64 : 32,
		      architecture->machine == EM_S390 ? "big" : "little"));
	REQUIRE(bytes_read_file(&code, "rows.bin") == 0);

	for (rewind(table); next_row(table, architecture->name, &row); count++) {
		REQUIRE((count + 1) * SLOT <= code.count);
		check_row(architecture, &row, code.items + count * SLOT);
	}
	return count;
}

static void every_row_reads_what_the_assembler_encodes(void)
{
	FILE *table = fopen(TEST_DATA "/operands.tsv", "re");
	size_t checked = 0, lines = 0;

	REQUIRE(table);
	workshop_enter("clang objcopy");
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		checked += check_architecture(table, &architectures[i]);
	rewind(table);
	for (int c; (c = fgetc(table)) != EOF;)
		lines += c == '\n';
	fclose(table);
	CU_ASSERT_EQUAL(checked, lines - 1);
}

UNIT_MAIN("operand table", TEST(every_row_reads_what_the_assembler_encodes))

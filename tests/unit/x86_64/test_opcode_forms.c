/*
 * Decoding and skimming by opcode forms, against capstone: each form with each ModRM byte, and all
 * the code of real files. SDTRACE_DECODE_FILES may name more files, with colons between them.
 */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <inttypes.h>

#include "arch/x86_64/opcode_forms.h"
#include "dwarf/close.h"
#include "elf/object.h"
#include "elf/open.h"
#include "unit/same_decoding.h"
#include "unit/workshop.h"

#define ADDRESS UINT64_C(0x401000)
#define MOST_COMPLAINTS 20
#define VARIANTS 6

struct comparison {
	struct decoder *decoder;
	size_t instructions, skimmed, wrong;
};

/* Returns the instruction's length, or 0. */
static size_t compare(struct comparison *c, const uint8_t *code, size_t size, uint64_t address)
{
	struct code_range narrow = {address - 100, address + 100}, wide = {0x10000, 0x7f000000};
	struct instruction truth;

	if (!(decodes_as_capstone_does(c->decoder, code, size, address, &truth) &&
	      skims_as_it_decodes(c->decoder, code, size, address, narrow, &c->skimmed) &&
	      skims_as_it_decodes(c->decoder, code, size, address, wide, &(size_t){0})) &&
	    c->wrong++ < MOST_COMPLAINTS) {
		for (size_t i = 0; i < MIN(size, truth.length ?: 8U); i++)
			printf("%02x ", code[i]);
		printf("should have length %u, reference %#" PRIx64 ", writes %d, computes %d\n",
		       truth.length, truth.reference, truth.writes, truth.computes);
	}
	c->instructions += truth.length > 0;
	return truth.length;
}

/* The segment, the REX byte and all that follows the ModRM byte are drawn at random. */
static void compare_variant(struct comparison *c, uint8_t prefix, const uint8_t *opcode,
			    size_t size, unsigned int *seed)
{
	static const uint8_t edges[] = {0, 0, 0x7f, 0x80, 0xff, 0xff, 0x25, 0x24};
	uint8_t code[2 * INSTRUCTION_MAX];
	size_t at = 0;

	if (rand_r(seed) % 8 == 0)
		code[at++] = 0x64;
	if (prefix)
		code[at++] = prefix;
	if (rand_r(seed) % 4)
		code[at++] = (uint8_t)(0x40 + rand_r(seed) % 16);
	memcpy(code + at, opcode, size);
	for (at += size; at < sizeof(code); at++)
		code[at] = rand_r(seed) % 2 ? edges[rand_r(seed) % 8] : (uint8_t)rand_r(seed);

	size_t length = compare(c, code, sizeof(code), ADDRESS);

	if (length && rand_r(seed) % 8 == 0)
		compare(c, code, length - 1, ADDRESS);
}

static void every_form(void)
{
	static const uint8_t prefixes[] = {0, 0x66, 0xf3, 0xf2}; /* as in enum form_prefix */
	struct comparison c = {0};
	unsigned int seed = 1;

	REQUIRE(decoder_new(&c.decoder, NULL) == 0);
	for (unsigned int n = 0; n < 2 * 256 * 256; n++) {
		const uint8_t escaped[] = {0x0f, (uint8_t)(n >> 8), (uint8_t)n};
		size_t size = 2 + (n >> 16);
		const uint8_t *opcode = escaped + sizeof(escaped) - size;

		for (size_t i = 0; i < VARIANTS * sizeof(prefixes); i++)
			if (opcode_form_of(opcode[0] | (uint64_t)opcode[1] << 8)->prefixes >>
				    i / VARIANTS &
			    1)
				compare_variant(&c, prefixes[i / VARIANTS], opcode, size, &seed);
	}
	CU_ASSERT(c.instructions > 500000 && c.skimmed > 400000);
	CU_ASSERT_EQUAL(c.wrong, 0);
	decoder_free(c.decoder);
}

static void compare_file(const char *path)
{
	struct comparison c = {0};
	struct object *object;
	size_t count;

	REQUIRE(decoder_new(&c.decoder, NULL) == 0 && object_open(path, &object, NULL) == 0);

	const struct segment *segments = object_segments(object, &count);

	for (const struct segment *s = segments; s < segments + count; s++)
		for (size_t at = 0; s->executable && at < s->file_size;)
			at += compare(&c, s->bytes + at, s->file_size - at, s->link_address + at)
				      ?: 1;
	printf("%zu instructions in %s ", c.instructions, path);
	CU_ASSERT(c.instructions > 10000);
	CU_ASSERT_EQUAL(c.wrong, 0);
	object_close(object);
	decoder_free(c.decoder);
}

static void real_files(void)
{
	AUTO_FREE char *more = strdup(getenv("SDTRACE_DECODE_FILES") ?: "");
	Dl_info libc;

	REQUIRE(more && dladdr((void *)gnu_get_libc_version, &libc));
	compare_file(libc.dli_fname);
	compare_file("/proc/self/exe");
	for (char *rest, *path = strtok_r(more, ":", &rest); path;
	     path = strtok_r(NULL, ":", &rest))
		compare_file(path);
}

UNIT_MAIN("opcode forms", TEST(every_form), TEST(real_files))

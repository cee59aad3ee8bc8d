/* Parts of a compressed section, against the bytes that went in. */
#include "dwarf/close.h"
#include "elf/packed_section.h"
#include "elf/sections.h"
#include "unit/workshop.h"

#define FAR ((size_t)128 << 10) /* more than is unpacked around a part */

struct sample {
	struct object *plain, *packed;
	struct cursor truth;
	struct packed_section *section;
};

static struct sample sample_open(const char *damage)
{
	workshop_enter("gcc objcopy");
	REQUIRE(shell(
		"seq 1000000 >numbers && echo 'int x;' | gcc -shared -nostdlib -xc -o bare - && "
		"objcopy --add-section .debug_info=numbers bare plain && "
		"objcopy --compress-debug-sections=zlib plain packed && %s",
		damage));

	struct sample sample = {workshop_open("plain"), workshop_open("packed"), {0}, NULL};

	sample.truth = object_contents(sample.plain, object_section(sample.plain, ".debug_info"));
	sample.section =
		packed_section_open(sample.packed, object_section(sample.packed, ".debug_info"));
	REQUIRE(sample.section);
	return sample;
}

static void sample_close(struct sample *sample)
{
	packed_section_free(sample->section);
	object_close(sample->plain);
	object_close(sample->packed);
}

static bool is_right(const struct sample *sample, size_t offset, size_t size)
{
	return !memcmp(packed_section_contents(sample->section).at + offset,
		       sample->truth.at + offset, MIN(size, cursor_left(&sample->truth) - offset));
}

static void parts_are_right_in_any_order(void)
{
	struct sample sample = sample_open("true");
	size_t total = cursor_left(&sample.truth), kept[10];
	unsigned int seed = 1;

	for (size_t i = 0; i < 4 * ARRAY_SIZE(kept); i++) {
		size_t offset = i ? (size_t)rand_r(&seed) % total : total - 1;

		if (i % 4 == 0)
			kept[i / 4] = offset;
		CU_ASSERT((i % 4 ? packed_section_borrow : packed_section_keep)(sample.section,
										offset, FAR));
		CHECK(is_right(&sample, offset, FAR), "part %zu, at %zu", i, offset);
	}
	CU_ASSERT(packed_section_borrow(sample.section, 0, UINT64_MAX));
	CU_ASSERT(is_right(&sample, 0, total));
	CU_ASSERT(packed_section_borrow(sample.section, 0, 0));
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		CHECK(is_right(&sample, kept[i], FAR), "the part that was kept at %zu", kept[i]);
	sample_close(&sample);
}

static void only_what_is_asked_for_stays(void)
{
	struct sample sample = sample_open("true");
	const uint8_t *contents = packed_section_contents(sample.section).at;

	CU_ASSERT(packed_section_borrow(sample.section, 20 * FAR, 1));
	CU_ASSERT(contents[20 * FAR] && !contents[19 * FAR] && !contents[21 * FAR]);
	CU_ASSERT(packed_section_borrow(sample.section, 2 * FAR, 1));
	CU_ASSERT(contents[2 * FAR] && !contents[20 * FAR]);
	sample_close(&sample);
}

static void damage_is_reported(void)
{
	struct sample sample = sample_open(
		"dd if=numbers of=packed bs=4k seek=200 count=1 conv=notrunc status=none");

	CU_ASSERT(packed_section_keep(sample.section, 0, FAR) && is_right(&sample, 0, FAR));
	CU_ASSERT(!packed_section_keep(sample.section, 0, UINT64_MAX));
	sample_close(&sample);
}

UNIT_MAIN("packed section", TEST(parts_are_right_in_any_order), TEST(only_what_is_asked_for_stays),
	  TEST(damage_is_reported))

/* The hash table against a plain array, and the spread of its hash function. */
#include <stdio.h>

#include "base/map.h"
#include "base/vec.h"
#include "unit.h"

#define KEYS 3000
#define STEPS 100000

/* Key 0 is empty, and keys differ in length as well as in content. */
static size_t make_key(char key[64], size_t number)
{
	return number ? (size_t)snprintf(key, 64, "%0*zu", (int)(number % 40), number) : 0;
}

static void both_kinds_of_key_agree_with_an_array(void)
{
	static size_t *model[KEYS];
	struct bytes_map by_bytes = {0};
	struct map by_number = {0};
	size_t count = 0, wrong = 0, *value;
	char key[64];

	for (uint64_t step = 0, random = 1; step < STEPS; step++) {
		random = random * 6364136223846793005U + 1442695040888963407U;

		size_t number = (random >> 33) % KEYS, size = make_key(key, number);

		wrong += bytes_map_get(&by_bytes, key, size) != model[number];
		wrong += map_get(&by_number, number) != model[number];
		if (model[number] && random >> 63) {
			wrong += map_remove(&by_number, number) != model[number];
			bytes_map_remove(&by_bytes, take_pointer(model[number]));
			count--;
			continue;
		}
		value = bytes_map_obtain(&by_bytes, key, size, sizeof(*value));
		wrong += *value != (model[number] ? number : 0);
		wrong += (uintptr_t)value % _Alignof(max_align_t) != 0;
		wrong += !map_put(&by_number, number, value);
		count += !model[number];
		*value = number;
		model[number] = value;
	}

	AUTO_MAP struct map copy = {0};

	CU_ASSERT(map_copy(&copy, &by_number) && copy.count == count);
	for (size_t number = 0; number < KEYS; number++)
		wrong += map_get(&copy, number) != model[number];
	CU_ASSERT(wrong == 0);
	CU_ASSERT(count > 0 && bytes_map_count(&by_bytes) == count && by_number.count == count);
	bytes_map_each(value, &by_bytes)
		count -= model[*value] == value;
	CU_ASSERT(count == 0);
	bytes_map_free(&by_bytes);
	map_free(&by_number);
}

/* Callers take a hash for the thing itself. These are the bytes that one multiply mixes worst. */
static void similar_keys_have_different_hashes(void)
{
	AUTO_VEC VEC(uint64_t) hashes = {0};
	uint8_t key[24] = {0};
	size_t repeats = 0;

	CU_ASSERT_FATAL(vec_reserve(&hashes, (1 << 18) + 4 * sizeof(key)));
	for (uint64_t seed = 0; seed < 4; seed++)
		for (size_t size = 0; size < sizeof(key); size++)
			hashes.items[hashes.count++] = hash_bytes(seed, key, size);
	for (uint32_t bits = 0; bits < 1 << 18; bits++) {
		key[7] = bits << 2 & 0xfc;
		key[11] = bits >> 4 & 0xfc;
		key[15] = bits >> 10 & 0xfc;
		hashes.items[hashes.count++] = hash_bytes(0, key, sizeof(key));
	}
	vec_sort(&hashes, compare_u64);
	for (size_t i = 1; i < hashes.count; i++)
		repeats += hashes.items[i] == hashes.items[i - 1];
	CU_ASSERT(repeats == 0);
}

UNIT_MAIN("map", TEST(both_kinds_of_key_agree_with_an_array),
	  TEST(similar_keys_have_different_hashes))

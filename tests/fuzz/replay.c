/* A target's entry without libFuzzer: runs it once on each file that is named. */
#include "base/vec.h"
#include "fuzz/fuzz.h"

int main(int argc, char **argv)
{
	int accepted = 0;

	for (int i = 1; i < argc; i++) {
		AUTO_VEC struct bytes file = {0};

		fprintf(stderr, "%s\n", argv[i]);
		INVARIANT(bytes_read_file(&file, argv[i]) == 0);

		AUTO_FREE char *input = fuzz_copy(file.items, file.count, false);

		accepted += fuzz_one((const uint8_t *)input, file.count);
	}
	printf("%d of %d inputs were accepted\n", accepted, argc - 1);
	return 2 * accepted < argc;
}

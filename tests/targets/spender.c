/* For each line of input, calls malloc() that many times and answers "BYTES CALLS". */
#include "target.h"

static void *volatile block;

__attribute__((noipa)) static void spend(size_t size)
{
	block = malloc(size);
	free(block);
}

int main(void)
{
	static char input[BUFSIZ], output[BUFSIZ];
	char line[80];

	/* Or stdio would allocate them. */
	setvbuf(stdin, input, _IOLBF, sizeof(input));
	setvbuf(stdout, output, _IOLBF, sizeof(output));
	allow_tracers();
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		size_t calls = strtoul(line, NULL, 10), bytes = 0;

		for (size_t size = 1; size <= calls; size++) {
			spend(size);
			bytes += size;
		}
		printf("%zu %zu\n", bytes, calls);
	}
	return 0;
}

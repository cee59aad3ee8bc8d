/* Calls work() for each line of its input. With an argument, it first rewrites that function. */
#include <sys/mman.h>

#include "target.h"

#define LONGER_THAN_EITHER 16

__attribute__((noipa, aligned(64))) int work(void)
{
	return 1;
}

__attribute__((noipa, aligned(64))) int replacement(void)
{
	return 2;
}

int main(int argc, char **argv)
{
	uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
	char *volatile code = (char *)work; /* or the tracer would see the write coming */
	char line[16];

	(void)argv;
	if (argc > 1) {
		CHECK(mprotect(code - (uintptr_t)code % page_size, page_size,
			       PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
		memcpy(code, (const char *)replacement, LONGER_THAN_EITHER);
		__builtin___clear_cache(code, code + LONGER_THAN_EITHER);
	}
	dprintf(STDOUT_FILENO, "ready\n");
	while (fgets(line, sizeof(line), stdin))
		dprintf(STDOUT_FILENO, "%d\n", work());
}

/* Has the C library allocate on its behalf, from one function for each way. */
#include <dirent.h>

#include "target.h"

static void *volatile kept;

#define WAY(name, allocation)                         \
	__attribute__((noipa)) static void name(void) \
	{                                             \
		kept = (allocation);                  \
		CHECK(kept != NULL);                  \
	}

static char *text;
static size_t size;

WAY(by_strdup, strdup("amber"))
WAY(by_fopen, fopen("/proc/self/status", "re"))
WAY(by_getline, getline(&text, &size, kept) > 0 ? text : NULL)
WAY(by_asprintf, asprintf(&text, "%zu", size) > 0 ? text : NULL)
WAY(by_opendir, opendir("/"))

int main(void)
{
	by_strdup();
	by_fopen();
	by_getline();
	by_asprintf();
	by_opendir();
	return 0;
}

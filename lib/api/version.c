#include "sdtrace.h"

const char *sdtrace_version(void)
{
	return SDTRACE_VERSION;
}

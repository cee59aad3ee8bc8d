#include "arch/counter.h"

#include <cpuid.h>

#include "base/vec.h"

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/"

static bool file_names_tsc(const char *path)
{
	AUTO_VEC struct bytes text = {0};

	return bytes_read_file(&text, path) == 0 &&
	       (strstr((char *)text.items, "tsc ") || strstr((char *)text.items, "tsc\n"));
}

static bool has_invariant_rate(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && edx & 1U << 8;
}

/* The kernel withdraws the counter as a clock source when it sees it drift between CPUs. */
bool counter_is_usable(void)
{
	if (file_names_tsc(CLOCK_SOURCES "current_clocksource"))
		return true;
	return has_invariant_rate() && (access(CLOCK_SOURCES, F_OK) < 0 ||
					file_names_tsc(CLOCK_SOURCES "available_clocksource"));
}

uint64_t counter_read(void)
{
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
}

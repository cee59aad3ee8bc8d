#include "sdt-trace/check.h"

#include <string.h>

bool check_backends(const struct options *options)
{
	enum sdtrace_backend chosen = options->tracer.backend;
	struct sdtrace *tracer;
	bool any = false;
	int result = sdtrace_new(&options->tracer, &tracer);

	if (result < 0) {
		report("cannot make a tracer: %s", strerror(-result));
		return false;
	}
	for (enum sdtrace_backend backend = SDTRACE_BACKEND_AUTO + 1; sdtrace_backend_name(backend);
	     backend++) {
		if (chosen != SDTRACE_BACKEND_AUTO && backend != chosen)
			continue;

		bool works = sdtrace_backend_check(tracer, backend) == 0;

		printf("%-8s %s%s\n", sdtrace_backend_name(backend),
		       works ? "works" : "does not work: ", works ? "" : sdtrace_error(tracer));
		any |= works;
	}
	sdtrace_free(tracer);
	return any;
}

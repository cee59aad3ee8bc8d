/* Prints the name of each Python function that returns: adopter PYTHON SCRIPT */
#include <sdt/provider.h>
#include <sdtrace.h>
#include <stdio.h>

#ifndef MONITOR
#define MONITOR NULL
#endif

int main(int argc, char **argv)
{
	struct sdtrace_options options = {.size = sizeof(options), .monitor_path = MONITOR};
	const struct sdtrace_event *event;
	struct sdt_provider *provider;
	struct sdtrace *tracer;

	if (argc < 3 || sdt_provider_new("adopter", &provider) < 0)
		return 2;
	sdt_provider_free(provider);
	if (sdtrace_new(&options, &tracer) < 0)
		return 2;
	if (sdtrace_add(tracer, "python:function__return(str(arg1))", NULL) < 0 ||
	    sdtrace_spawn(tracer, argv + 1, NULL) < 0 || sdtrace_start(tracer) < 0) {
		fprintf(stderr, "%s\n", sdtrace_error(tracer));
		sdtrace_free(tracer);
		return 1;
	}
	while (sdtrace_next(tracer, -1, &event) > 0)
		if (event->type == SDTRACE_EVENT_HIT)
			puts(sdtrace_event_string(event, 0));
	sdtrace_free(tracer);
	return 0;
}

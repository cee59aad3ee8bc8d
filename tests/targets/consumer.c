/* A program built against an installed library, as C and as C++: consumer PROBE COMMAND... */
#include <sdtrace.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
/* The library has a function of this name inside, which must neither clash nor be replaced. */
int map_put(void)
{
	return 0;
}
#ifdef __cplusplus
}
#endif

int main(int argc, char **argv)
{
	const struct sdtrace_event *event;
	struct sdtrace *tracer;
	long long sum = 0;

	if (argc < 3 || sdtrace_new(NULL, &tracer) < 0)
		return 2;
	if (sdtrace_add(tracer, argv[1], NULL) < 0 || sdtrace_spawn(tracer, argv + 2, NULL) < 0 ||
	    sdtrace_start(tracer) < 0) {
		fprintf(stderr, "%s\n", sdtrace_error(tracer));
		sdtrace_free(tracer);
		return 1;
	}
	while (sdtrace_next(tracer, -1, &event) > 0)
		if (event->type == SDTRACE_EVENT_HIT)
			sum += sdtrace_event_int(event, 0);
	printf("%lld\n", sum);
	sdtrace_free(tracer);
	return 0;
}

/* The stacks of hits. No backend captures one yet, so every hit has no frames. */
#include "sdtrace.h"

const struct sdtrace_frame *sdtrace_event_frame(const struct sdtrace_event *event, size_t index)
{
	(void)event;
	(void)index;
	return NULL;
}

const struct sdtrace_symbol *sdtrace_frame_symbol(const struct sdtrace_frame *frame, size_t index)
{
	(void)frame;
	(void)index;
	return NULL;
}

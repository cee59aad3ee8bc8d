/* What a probe is on. That decides which values its fields and its filter may name. */
#pragma once

enum probe_kind {
	PROBE_MARKER,
	PROBE_ENTRY,
	PROBE_RETURN,
	PROBE_OFFSET,		 /* FUNCTION+OFFSET */
	PROBE_EVERY_INSTRUCTION, /* FUNCTION+* */
	PROBE_ADDRESS,
	PROBE_LINE,
};

/* What the BPF programs put in their ring buffer. */
#pragma once

#include <linux/types.h>

#define RING_BYTES (16 << 20)
#define TEXT_BYTES 256

struct record_head {
	__u64 time;
	__u64 pid_and_tid;
};

struct integers_record {
	struct record_head head;
	long first, second;
};

/* Only as much of the text as it takes is sent. */
struct text_record {
	struct record_head head;
	char text[TEXT_BYTES];
};

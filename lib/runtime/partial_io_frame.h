/* The frame in which the monitor tells the runtime how to finish a partial read or write. */
#pragma once

/* These are the offsets in struct partial_io_frame, for entry.S. */
#define PARTIAL_IO_DONE 0
#define PARTIAL_IO_FIRST 8
#define PARTIAL_IO_SECOND 16
#define PARTIAL_IO_WHOLE_FIRST 24
#define PARTIAL_IO_SECOND_ARGUMENTS 32
#define PARTIAL_IO_ARGUMENTS 48
#define PARTIAL_IO_NUMBER 80
#define PARTIAL_IO_WAY_BACK 88
#define PARTIAL_IO_SIZE (240 + 128) /* with the red zone */

#ifndef __ASSEMBLER__

#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

/* The two calls differ from the program's own in these first arguments only. */
#define PARTIAL_IO_ARGUMENT_COUNT 4

/* In `whole_first`: no result is this, so no second call follows. */
#define PARTIAL_IO_ONE_CALL INT64_MIN

/* In `way_back`: the routine has to go there by a return. */
#define PARTIAL_IO_BY_RETURN 1

/* The monitor puts this on the thread's stack, PARTIAL_IO_SIZE bytes below its stack pointer. */
struct partial_io_frame {
	int64_t done;		      /* the bytes that the program's own call has moved */
	int64_t first, second;	      /* the results of the two calls; 0 until then */
	int64_t whole_first;	      /* the second call is only made if `first` is this */
	uint64_t second_arguments[2]; /* those that follow the descriptor */
	uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT]; /* those of the program's own call */
	int64_t number;
	uint64_t way_back; /* `return_pc`, or a jump to it */
	uint64_t return_pc;

	/* The arguments of the two calls can point to these. */
	struct iovec cut_piece;
	struct msghdr messages[2];
};

#define CHECK_PARTIAL_IO(member, offset) \
	static_assert(offsetof(struct partial_io_frame, member) == (offset), #member)

CHECK_PARTIAL_IO(done, PARTIAL_IO_DONE);
CHECK_PARTIAL_IO(first, PARTIAL_IO_FIRST);
CHECK_PARTIAL_IO(second, PARTIAL_IO_SECOND);
CHECK_PARTIAL_IO(whole_first, PARTIAL_IO_WHOLE_FIRST);
CHECK_PARTIAL_IO(second_arguments, PARTIAL_IO_SECOND_ARGUMENTS);
CHECK_PARTIAL_IO(arguments, PARTIAL_IO_ARGUMENTS);
CHECK_PARTIAL_IO(number, PARTIAL_IO_NUMBER);
CHECK_PARTIAL_IO(way_back, PARTIAL_IO_WAY_BACK);
static_assert(sizeof(struct partial_io_frame) + 128 <= PARTIAL_IO_SIZE, "the red zone is spared");

#endif

/* An errno and the sentence that explains it. Setting one never allocates. */
#pragma once

#include "base/util.h"

struct error {
	int code;	     /* positive */
	unsigned int column; /* of a mistake in probe text, in characters from 1; otherwise 0 */
	char text[1024];
};

/* `err` may be NULL, and the arguments may point into it. */
void error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Appends ": " and the description of `code`. */
void error_set_system(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Never 0, so that a failure cannot pass for success. */
static inline int negative_errno(int code)
{
	return code > 0 ? -code : -EIO;
}

/* These macros record the error and evaluate to its negative errno. */
#define fail(err, code, ...)                        \
	({                                          \
		int code_ = (code);                 \
		error_set(err, code_, __VA_ARGS__); \
		negative_errno(code_);              \
	})
#define fail_system(err, code, ...)                        \
	({                                                 \
		int code_ = (code);                        \
		error_set_system(err, code_, __VA_ARGS__); \
		negative_errno(code_);                     \
	})
#define fail_errno(err, ...) fail_system(err, errno, __VA_ARGS__)
#define fail_memory(err) fail(err, ENOMEM, "out of memory")

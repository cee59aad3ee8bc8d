/* Allocated strings. */
#pragma once

#include "base/util.h"

/* NULL if memory ran out. */
char *format_new(const char *format, ...) PRINTF_LIKE(1, 2);

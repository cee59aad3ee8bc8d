/* A thread's name and user, as it would be told them itself. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* Both return false if the thread is gone. */
bool thread_read_name(pid_t tid, char *out, size_t size);
bool thread_read_user(pid_t tid, uint64_t *out);

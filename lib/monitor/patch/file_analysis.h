/*
 * The slow part of arming a file, on a worker's thread: resolving probes in it, decoding the code
 * around their sites, and finding its system calls.
 *
 * An object fills its caches as it is asked, with no lock. So the worker takes the file's object
 * and decoded code for itself, and the file has a second object for the while. The event loop can
 * still ask that one anything, only without the caches.
 */
#pragma once

#include "monitor/monitor.h"

/*
 * Whether resolving the file would now take no time. If not, its analysis is begun as soon as a
 * worker is free. Where there can be no worker it counts as done, and the caller does the work.
 */
bool file_analysis_is_done(struct monitor *monitor, struct file *file);

/* Gives the results of all finished analyses to their files. */
void file_analysis_collect(struct monitor *monitor);

/* Waits for the file's analysis, if one is under way. False if it will never end. */
bool file_analysis_wait(struct monitor *monitor, const struct file *file);

/* Decodes and searches the code around one site. */
void decode_around(struct decoded_file *decoded, uint64_t link_address, bool for_jump);

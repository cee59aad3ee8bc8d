/*
 * Files that were armed after a running process had mapped them. Each costs descriptors for itself
 * and its events, so it is released once no process maps it and it has been deleted, or descriptors
 * are getting short. If it comes back, it is armed late again.
 */
#pragma once

#include "backend/uprobe/perf_fds.h"
#include "backend/uprobe/rewrites.h"

struct late_file {
	struct uprobe_file *file;
	uint64_t seen_key; /* in the map of the files that have been searched */
};

struct late_files {
	struct uprobe_set *uprobes;
	struct process_tracker *tracker;
	struct perf_fds *fds;
	struct rewrites *rewrites;
	VEC(struct late_file) all; /* the oldest first */
	VEC(struct uprobe_file *) retired;
};

/* Retires the files that are due, and takes their keys out of `seen`. */
void late_files_retire(struct late_files *late, struct map *seen);

/* Closes the retired files. Their uprobes have to be out of the kernel. */
void late_files_close(struct late_files *late);

void late_files_free(struct late_files *late);

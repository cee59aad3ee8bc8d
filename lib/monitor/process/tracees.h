/* Making and freeing the monitor's records of threads, processes and address spaces. */
#pragma once

#include "monitor/process/address_space.h"

/* All that make a record return NULL if memory ran out. */

/* An address space that is empty, and has no threads. */
struct address_space *address_space_new(struct monitor *monitor);

/* What a fork makes of `parent`: the same modules, patches and arena, but no rings. */
struct address_space *address_space_fork(struct address_space *parent);

/* It must have no threads. */
void address_space_free(struct address_space *space);

struct process *process_new(struct monitor *monitor, pid_t pid);
struct process *process_new_child(struct monitor *monitor, pid_t pid, pid_t parent_tid);
void process_free_if_empty(struct monitor *monitor, struct process *process);

struct thread *thread_new(struct address_space *space, struct process *process, pid_t tid);

/* Frees a thread, and its process and its address space if it was their last. */
void thread_free(struct thread *thread);

/* Frees the thread alone. */
void thread_forget(struct thread *thread);

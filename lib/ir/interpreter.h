/*
 * The interpreter of sites' programs. The monitor runs it on a stopped thread, a kernel backend on
 * a sample, and the host on a record. Trampolines are tested against it.
 */
#pragma once

#include "ir/return_table.h"
#include "ir/site_program.h"

enum __attribute__((packed)) fault {
	FAULT_NONE,
	FAULT_ADDRESS, /* the word is the address that could not be read */
	FAULT_LENGTH,  /* the word is the length, which is negative */
	FAULT_STATED,  /* the word is the place of an IR_FAIL's reason */
	FAULT_DIVISION,
	FAULT_CUT,	 /* a text was cut too short to be compared */
	FAULT_NOT_SAVED, /* the target had no room for a value from the call's entry */
	FAULT_NO_ENTRY,	 /* the call's entry was not seen */
	FAULT_NO_ERRNO,
	FAULT_ELSEWHERE, /* the value is not to be had at this stage */
	FAULT_MEMORY,	 /* the tracer's has run out */
	FAULT_COUNT,
};

struct ir_value {
	uint64_t word;	  /* the number, or the size of a text */
	const char *data; /* a text, with a NUL after it; or the reason of a FAULT_STATED */
	enum fault fault;
	bool is_cut;
};

#define COMM_SIZE 16

/* Where a hit's values come from outside the target: a stopped thread, or a sample of one. */
struct capture_source {
	uint64_t (*get_register)(void *context, uint16_t number);
	/* Returns how many bytes, from the first, could be read. */
	size_t (*read)(void *context, uint64_t runtime_address, void *out, size_t size);
	void *context;
	uint64_t load_bias;
	uint64_t thread_pointer;
	uint64_t stack_end; /* where to stop copying the stack, or 0 */

	/* Only programs with such operations need the rest. */
	enum return_state (*look_up)(void *context, uint64_t key);
	/* CONTEXT_PID to CONTEXT_COMM. The last goes to `comm`. False if it is not known. */
	bool (*thread_value)(void *context, enum ir_context which, uint64_t *out,
			     char comm[COMM_SIZE]);
	void (*save)(void *context, uint64_t key, uint64_t value, bool keeps_first);
	bool (*find_saved)(void *context, uint64_t key, uint64_t *out);
};

/* What the host knows of a hit. */
struct host_source {
	const struct ir_value *captures;
	const struct ir_value *entries; /* by number; NULL if the call's entry was not seen */
	const uint64_t *duration;	/* or NULL */
	pid_t pid, tid;
	/* Returns text from malloc(), or NULL if memory ran out. */
	char *(*symbol)(void *context, uint64_t runtime_address);
	void *context;
};

/* It has one of the two sources. */
struct evaluation {
	const struct site_program *program;
	size_t string_size;
	const struct capture_source *hit;
	const struct host_source *host;
	bool is_early;	   /* the filter is tried before the record, and before any IR_ENTRY */
	VEC(char *) texts; /* that the values have been lent */
};

struct ir_value evaluate(struct evaluation *evaluation, ir_ref ref);

/* Frees the texts of all values so far. The evaluation can go on. */
void evaluation_free(struct evaluation *evaluation);

#define AUTO_EVALUATION __attribute__((cleanup(evaluation_free)))

/* Whether the hit alone shows that the program's filter rejects it. */
bool filter_drops(const struct site_program *program, size_t string_size,
		  const struct capture_source *source);

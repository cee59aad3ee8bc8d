/*
 * The program's own record of its calls, in the form that tools/calls.py reads. Callers keep it, so
 * it says what the source does, whatever became of the functions. It is written without a call, so
 * that a function which needs no frame has none.
 */
#pragma once

/* Unlike noipa, this leaves the compiler free to copy, split, rename and fold the function. */
#ifndef KEPT
#define KEPT __attribute__((noinline))
#endif

struct step {
	const char *function; /* NULL where the innermost call returns */
	long value;
	int is_tail_call;
};

extern struct step *next_step;
extern volatile long sink;
extern volatile long zero;

#define NOTE(name, number, tail)                                    \
	(next_step->function = (name), next_step->value = (number), \
	 next_step++->is_tail_call = (tail))

/* The first argument tells the calls of a function apart. */
#define CALL_AS(name, callee, n, ...)                             \
	__extension__({                                           \
		NOTE(name, n, 0);                                 \
		long result_ = callee((n) + zero, ##__VA_ARGS__); \
		NOTE(0, result_, 0);                              \
		result_;                                          \
	})
#define CALL(function, n, ...) CALL_AS(#function, function, n, ##__VA_ARGS__)

#define TAIL_AS(name, callee, n) return NOTE(name, n, 1), callee(n)
#define TAIL(function, n) TAIL_AS(#function, function, n)

long leaf(long n);
long rare(long n);
long from_other_file(long n);
long call_namesake(long n);
long twin_far(long n);

/* Too long for a compiler to copy it in place of a jump to its twin. */
#define TWIN_BODY(seed)                            \
	{                                          \
		for (long i = 0; i < n % 5; i++) { \
			sink += n * (seed);        \
			sink ^= sink >> 3;         \
			sink -= i * sink;          \
			sink ^= sink >> 7;         \
			sink |= 2 * i;             \
		}                                  \
		return n * (seed) + 1;             \
	}

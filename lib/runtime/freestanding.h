/* Helpers for code that runs both in the target, without a C library, and outside it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A routine cannot make calls, so each function that it uses is declared INLINED. */
#define INLINED static inline __attribute__((always_inline))

/* This goes before a search of a table, which clang would unroll until the image is too large. */
#define ROLLED _Pragma("GCC unroll 1")

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* No machine has a smaller page, so memory is readable or not in pieces of at least this size. */
#define SMALLEST_PAGE UINT64_C(4096)

/* A word at any address, whatever else the memory is used as. */
typedef uint64_t __attribute__((aligned(1), may_alias)) any_word;

INLINED uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* The bytes from an address to the end of its page, at least. */
INLINED uint64_t rest_of_page(uint64_t runtime_address)
{
	return SMALLEST_PAGE - runtime_address % SMALLEST_PAGE;
}

INLINED void *pointer_to(uint64_t runtime_address)
{
	return (void *)(uintptr_t)runtime_address; /* NOLINT(performance-no-int-to-ptr) */
}

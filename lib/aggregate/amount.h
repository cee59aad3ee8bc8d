/* The numbers that fields hold, and sums of them in which integers stay exact. */
#pragma once

#include "base/util.h"

/* This type holds every 64-bit integer and every double exactly, on x86-64 and on arm64. */
typedef long double amount;

/* All zeroes is an empty one. */
struct sum {
	__int128 of_integers;
	amount of_floats;
};

static inline __int128 amount_as_integer(amount value)
{
	return value < 0 ? (__int128)(int64_t)value : (uint64_t)value;
}

static inline void sum_add(struct sum *sum, amount value, bool is_float)
{
	if (is_float)
		sum->of_floats += value;
	else
		sum->of_integers += amount_as_integer(value);
}

static inline void sum_merge(struct sum *sum, const struct sum *other)
{
	sum->of_integers += other->of_integers;
	sum->of_floats += other->of_floats;
}

static inline amount sum_amount(const struct sum *sum)
{
	return (amount)sum->of_integers + sum->of_floats;
}

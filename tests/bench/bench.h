#pragma once

/* Hit number i carries i and this, so that a reader can check both. */
static inline long second_argument(long i)
{
	return i ^ 0x5555;
}

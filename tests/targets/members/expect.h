/*
 * Each line of output is a probe, a field, and the value that the field has there, as JSON. The
 * compiler works the value out, where it can from the field's very text.
 */
#pragma once

#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#define EXPECT(field, format, ...) printf("%s\t%s\t" format "\n", probe, field, __VA_ARGS__)
#define SIGNED(value) EXPECT(#value, "%lld", (long long)(value))
#define UNSIGNED(value) EXPECT(#value, "%llu", (unsigned long long)(value))
#define REAL(value) EXPECT(#value, "%.17g", (double)(value))
#define ADDRESS(value) EXPECT(#value, "\"%p\"", (const void *)(value))
#define TEXT(value) EXPECT(#value, "\"%s\"", value)
#define IS(field, json) EXPECT(field, "%s", json)

/* The reason has these words. */
#define UNAVAILABLE(field, words) EXPECT(field, "{\"unavailable\": \"%s\"}", words)

/* A target tells, as Python literals, what each hit of a probe on it has to carry. */
#pragma once

#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static volatile long sink;

/* The store keeps it from being a tail call. */
#define TELL(kind, format, ...) \
	(sink = printf("[\"" kind ":%s\", {" format "}]\n", __func__, ##__VA_ARGS__))
#define ENTRY(format, ...) TELL("uprobe", format, ##__VA_ARGS__)
#define RESULT(format, ...) TELL("uretprobe", format, ##__VA_ARGS__)
#define RETURN(format, value) return RESULT("\"retval\": " format, value), value

#define INTEGER(name) "\"" #name "\": %ld, "
#define FLOAT(name) "\"" #name "\": %.17g, "
#define STRING(name) "\"" #name "\": \"%s\", "
#define POINTER(name) "\"" #name "\": \"%p\", "
#define WHOLE(name, members) "\"" #name "\": {" members "}, "
#define LIST(name, elements) "\"" #name "\": [" elements "], "
#define NONE(name) "\"" #name "\": None, "

/* Only on x86-64 does a function hand back the address of a result that it returns in memory. */
#ifdef __x86_64__
#define RETURNED_IN_MEMORY(format) format
#else
#define RETURNED_IN_MEMORY(format) NONE(retval)
#endif

/* SPDX-License-Identifier: MIT */
/*
 * libsdtprovider: markers that a program defines while it runs.
 *
 * Calls return 0 or a negative errno, and the provider then keeps a sentence that names the cause.
 * One thread at a time may call sdt_provider_*() on a provider. Any thread or signal handler may
 * call sdt_marker_*(), except while the marker's provider is being unloaded or freed.
 */
#ifndef SDT_PROVIDER_H
#define SDT_PROVIDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SDT_API __attribute__((visibility("default")))

#define SDT_MAX_ARGUMENTS 12
#define SDT_MAX_NAME 127 /* bytes; a name is letters, digits and _, and starts with no digit */

struct sdt_provider; /* a set of markers that are loaded together */
struct sdt_marker;   /* lives as long as its provider */

/* The numbers are fixed, for bindings in other languages. */
enum sdt_type {
	SDT_I8 = 1,
	SDT_U8 = 2,
	SDT_I16 = 3,
	SDT_U16 = 4,
	SDT_I32 = 5,
	SDT_U32 = 6,
	SDT_I64 = 7,
	SDT_U64 = 8,
	SDT_POINTER = 9,
	SDT_STRING = 10,
	SDT_F64 = 11
};

/* Narrower integers go in i64 or u64, and tracers see their low bytes. */
union sdt_value {
	int64_t i64;
	uint64_t u64;
	const void *ptr;
	const char *str;
	double f64;
};

/* Fails with -EINVAL for a bad name or with -ENOMEM, and leaves NULL in *provider. */
SDT_API int sdt_provider_new(const char *name, struct sdt_provider **provider);

/* Unloads it if need be, and frees its markers. Accepts NULL. */
SDT_API void sdt_provider_free(struct sdt_provider *provider);

/* Why the last failed call failed; given NULL, why sdt_provider_new() can fail. */
SDT_API const char *sdt_provider_error(const struct sdt_provider *provider);

/*
 * Fails with -EINVAL for a bad name or type, -E2BIG for too many arguments, -EEXIST for a name that
 * is taken and -EBUSY while the provider is loaded, and leaves NULL in *marker.
 */
SDT_API int sdt_provider_add(struct sdt_provider *provider, const char *name,
			     const enum sdt_type *types, size_t count, struct sdt_marker **marker);

/*
 * Shows the markers to tracers. Fails with -EALREADY if it is loaded, -ENODATA if it has no marker,
 * and -ENOTSUP on machines other than x86-64 and aarch64. Its markers then stay safe to use.
 */
SDT_API int sdt_provider_load(struct sdt_provider *provider);

/* Hides them again, so that more can be added. Fails with -EALREADY if it is not loaded. */
SDT_API int sdt_provider_unload(struct sdt_provider *provider);

/* Takes one value for each type of the marker. Does nothing while the provider is not loaded. */
SDT_API void sdt_marker_fire(const struct sdt_marker *marker, const union sdt_value *values);

/*
 * The counter that tracers raise, for generated code to test. Ask after each load: the address
 * holds until the unload. While the provider is not loaded, it is that of a constant 0.
 */
SDT_API const volatile uint16_t *sdt_marker_semaphore(const struct sdt_marker *marker);

/* Whether the marker is traced. */
SDT_API bool sdt_marker_enabled(const struct sdt_marker *marker);

/* The function is there for other languages. C needs no call: a marker starts with the address. */
#define sdt_marker_enabled(marker) sdt_marker_enabled_(marker)

static inline bool sdt_marker_enabled_(const struct sdt_marker *marker)
{
#ifdef __cplusplus
	const volatile uint16_t *const *head =
		reinterpret_cast<const volatile uint16_t *const *>(marker);
#else
	const volatile uint16_t *const *head = (const volatile uint16_t *const *)marker;
#endif

	return __builtin_expect(*__atomic_load_n(head, __ATOMIC_RELAXED) != 0, 0) != 0;
}

#ifdef __cplusplus
}
#endif

#endif

/*
 * The inside of libsdtprovider: provider.c keeps the markers, image.c makes an ELF file of them for
 * the machine in machine.c, and loader.c has the dynamic loader map that.
 */
#pragma once

#include <sys/types.h>

#include "sdt/provider.h"

/* Every marker is a function of twelve integers, so the calling convention places its arguments. */
typedef void (*sdt_stub)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
			 uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

struct sdt_marker {
	const volatile uint16_t *semaphore; /* first, since programs read it inline */
	sdt_stub stub;			    /* NULL while the provider is not loaded */
	struct sdt_marker *next;
	const char *name;
	uint8_t count;
	uint8_t types[SDT_MAX_ARGUMENTS];
};

/* ---- The machine ---- */

#define SDT_STUB_SIZE 32

struct sdt_machine {
	uint16_t elf_machine;
	uint8_t stub[SDT_STUB_SIZE];
	uint8_t site_offset;		       /* of the marker's nop in the stub */
	const char *places[SDT_MAX_ARGUMENTS]; /* where the arguments are at that nop */
	uint8_t return_column;		       /* in DWARF's numbers */
	uint8_t frame_rules[7];		       /* DWARF's, for a function that touches no stack */
	uint32_t property;		       /* the kinds of control-flow protection ... */
	uint32_t protections;		       /* ... and those that the stubs respect */
};

/* NULL where there is none. */
const struct sdt_machine *sdt_machine(void);

/* ---- The file ---- */

/* Link addresses are file offsets. Stubs and semaphores are arrays, in the markers' order. */
struct sdt_image {
	uint8_t *bytes; /* the caller frees them */
	size_t size;
	size_t stubs;
	size_t semaphores;
};

/* 0, -ENOMEM, or -EFBIG for more markers than an ELF file can describe. */
int sdt_image_build(const struct sdt_machine *machine, const char *provider,
		    const struct sdt_marker *markers, struct sdt_image *out);

/* ---- Loading it ---- */

struct sdt_error {
	char text[512];
};

/* Returns -code. */
__attribute__((format(printf, 3, 4))) int sdt_fail(struct sdt_error *err, int code,
						   const char *format, ...);

struct sdt_library {
	void *handle; /* NULL if it is not loaded */
	uintptr_t load_bias;
	int fd;
	dev_t device;
	ino_t inode;
	void *view; /* the whole file, as it was written */
	size_t size;
};

int sdt_library_load(struct sdt_library *library, const char *provider,
		     const struct sdt_image *image, struct sdt_error *err);
void sdt_library_unload(struct sdt_library *library);

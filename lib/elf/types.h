/* What the modules of lib/elf hand out. Names and bytes live as long as their object. */
#pragma once

#include "arch/operand.h"
#include "base/error.h"
#include "base/range.h"
#include "elf/debug_dirs.h"

/* One open ELF file. Its tables are read when they are first needed, and then kept. */
struct object;

struct object_facts {
	uint16_t machine; /* e_machine */
	bool is_64_bit;
	bool big_endian;
	bool position_independent; /* ET_DYN */
	bool text_relocations;	   /* the loader rewrites its code */
	bool needs_libraries;
	uint64_t entry;		       /* a link address, or 0 */
	const char *interpreter;       /* or NULL */
	const char *soname;	       /* or NULL */
	const struct dialect *dialect; /* or NULL */
};

/* A loadable segment (PT_LOAD). */
struct segment {
	uint64_t link_address;
	uint64_t file_offset;
	uint64_t file_size;
	uint64_t memory_size;
	bool writable;
	bool executable;
	const uint8_t *bytes; /* file_size bytes */
};

/* One site of a USDT marker. */
struct note {
	const char *provider;
	const char *name;
	const char *arguments;
	uint64_t link_address; /* after the .stapsdt.base correction, like the semaphore */
	uint64_t file_offset;
	uint64_t semaphore;
	uint64_t semaphore_offset; /* 0 if there is none, or the file does not back it */
	/* Why the marker must not be armed, such as a missing nop; or NULL. */
	const char *dead;
};

struct symbol {
	const char *name;
	uint64_t link_address;
	uint64_t size;
	bool exported; /* from .dynsym */
};

/* A word that the loader fills with the address of a function. */
struct function_slot {
	uint64_t link_address;
	const char *symbol; /* the symbol that it asks for, without a version; or NULL */
	uint64_t resolver;  /* without a symbol: the IFUNC resolver in this file */
};

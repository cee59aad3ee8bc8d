/* Decoding, moving and emulating instructions of the architecture that this was built for. */
#pragma once

#include "arch/cpu.h"
#include "base/error.h"
#include "base/range.h"
#include "base/vec.h"

#define INSTRUCTION_MAX 15

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_NOP,
	INSTRUCTION_LANDING, /* marks the target of an indirect branch, and has to stay there */
	INSTRUCTION_BRANCH,  /* direct and conditional */
	INSTRUCTION_JUMP,
	INSTRUCTION_JUMP_INDIRECT,
	INSTRUCTION_CALL,
	INSTRUCTION_CALL_INDIRECT,
	INSTRUCTION_RETURN,
	INSTRUCTION_SYSTEM_CALL,
	INSTRUCTION_HALT,	/* always faults */
	INSTRUCTION_BREAKPOINT, /* a breakpoint that was in the code already */
	INSTRUCTION_FIXED,	/* only works where it is */
};

static inline bool instruction_is_call(enum instruction_kind kind)
{
	return kind == INSTRUCTION_CALL || kind == INSTRUCTION_CALL_INDIRECT;
}

static inline bool instruction_never_goes_on(enum instruction_kind kind)
{
	return kind == INSTRUCTION_JUMP || kind == INSTRUCTION_JUMP_INDIRECT ||
	       kind == INSTRUCTION_RETURN;
}

struct instruction {
	uint64_t address;
	uint64_t target;    /* of a direct branch or call, or 0 */
	uint64_t reference; /* an address that it takes without reading it, or might; or 0 */
	uint64_t near;	    /* an address that it reads or takes relative to the pc, or 0 */
	enum instruction_kind kind;
	uint8_t length;
	uint8_t steps;	     /* single steps that run it out of line; 0 if stepping would show */
	int8_t jumps_via;    /* the register that an indirect jump goes to, or -1 */
	int8_t writes;	     /* the register that it replaces, as far as is known, or -1 */
	bool computes;	     /* `writes` gets the result of arithmetic, and not a copy */
	uint8_t encoding[4]; /* for the architecture's own use */
	uint8_t bytes[INSTRUCTION_MAX];
};

struct decoder;

int decoder_new(struct decoder **out, struct error *err);
void decoder_free(struct decoder *decoder);
bool decode(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
	    struct instruction *out);

/* What the instructions so far have left in registers. Start with all zeroes. */
struct address_halves {
	uint64_t high[32];
	uint32_t known; /* a bit for each */
};

/* Where two instructions make an address, gives the second its `reference` and `near`. */
void decode_in_sequence(struct address_halves *halves, struct instruction *instruction);

enum register_use {
	REGISTER_UNTOUCHED,
	REGISTER_READ, /* and perhaps written too */
	REGISTER_REPLACED,
	REGISTER_USE_UNKNOWN,
};

/*
 * Says what an instruction does to a general or a vector register, which is given by its DWARF
 * number.
 */
enum register_use decode_result_use(struct decoder *decoder, const struct instruction *instruction,
				    uint16_t number, bool *writes);

/* A register by its DWARF number, or memory at an offset from it. FETCH_NO_REGISTER for neither. */
struct move_end {
	uint16_t number;
	bool is_memory;
	int64_t offset;
};

struct move {
	struct move_end to, from; /* there is no `from` if the value is computed */
	uint8_t size;		  /* how many bytes of `to` come from `from`, or else change */
	bool is_opaque;		  /* it may change any register */
};

/* Describes an instruction as a move. It knows those that unoptimised prologues are made of. */
void decode_move(struct decoder *decoder, const struct instruction *instruction, struct move *out);

/*
 * Whether all that an instruction does is to set a whole register to from.offset, plus the value of
 * the register from.number if there is one.
 */
bool decode_sum(struct decoder *decoder, const struct instruction *instruction, struct move *out);

/*
 * Finds, without decoding, all that could be a long branch or could take an address relative to the
 * pc. It reports some that are not there, and misses none.
 */
struct reference_visitor {
	void (*branch)(void *context, uint64_t from, uint64_t target); /* `from` is inside it */
	void (*address)(void *context, uint64_t address);
	void *context;
};

void code_scan_references(const uint8_t *code, size_t size, uint64_t address,
			  const struct reference_visitor *visitor);

/* Bytes that may be an instruction which reads or writes memory at a fixed address. */
struct code_read {
	uint64_t target;
	uint64_t from; /* inside the instruction */
};

struct code_read_limits {
	uint8_t lead;  /* how far before `from` the instruction may start */
	uint8_t reach; /* how far past `target` the bytes that it uses may end */
};

const struct code_read_limits *code_read_limits(void);

struct read_visitor {
	struct code_range targets; /* only reads of these are wanted */
	bool is_at_link_address;   /* so that code can use absolute addresses */
	void (*visit)(void *context, struct code_read read);
	void *context;
};

/* Finds each possible code_read without decoding. Many of those reported are false. */
void code_scan_reads(const uint8_t *code, size_t size, uint64_t address,
		     const struct read_visitor *visitor);

/* The bytes that an instruction reads or writes, if no register but the pc has a say in which. */
bool decode_fixed_access(struct decoder *decoder, const struct instruction *instruction,
			 struct code_range *out);

/* Whether `code` could be a branch too short for code_scan_references(), and where it would go. */
bool code_short_branch(const uint8_t *code, size_t size, uint64_t address, uint64_t *target);

/*
 * `run` ends in an indirect jump, and is only entered at its start. Returns an address below which
 * that jump cannot go, as when it adds an unsigned number to a label; or 0.
 */
uint64_t code_lowest_jump_target(const struct instruction *run, size_t count);

/* What a function's code says about the data that lies among it. */
struct code_data {
	struct code_word *words; /* the caller frees them; may be NULL */
	size_t size;
};

/* Finds the literal pools and tables in a function's code. False if memory ran out. */
MUST_CHECK bool code_data_find(const uint8_t *code, size_t size, struct code_data *out);
/* Returns how many bytes are data at an offset that the code before it does not run on into. */
size_t code_data_at(const struct code_data *data, size_t offset);

/* An instruction in the code around it. */
struct code_context {
	const uint8_t *code;
	size_t size;
	size_t offset;
};

/*
 * These return why no probe of any kind can be at a place, or why only a breakpoint can; or NULL.
 */
const char *code_why_no_probe(struct code_context place);
const char *code_why_no_jump(struct code_context place);

/* Moves the thread past the instruction, if that takes no more than its registers and a read. */
bool instruction_can_emulate(const struct instruction *instruction, bool shadow_stack);
bool instruction_emulate(const struct instruction *instruction, struct registers *registers,
			 const struct memory *memory);

/* ---- Patches ---- */

struct patch_sizes {
	uint8_t breakpoint;
	uint8_t jump;
	uint8_t hop;	    /* a shorter jump, or 0 */
	uint8_t trap_skip;  /* how far past a breakpoint the pc is when it traps */
	uint16_t hop_reach; /* how far a hop, and any short branch, surely goes or may go */
	uint64_t jump_reach;
	bool jump_fits_all; /* a jump never replaces more than one instruction */
};

const struct patch_sizes *patch_sizes(void);

#define PATCH_MAX 5

void patch_breakpoint(uint8_t out[PATCH_MAX]);
void patch_jump(uint8_t out[PATCH_MAX], uint64_t from, uint64_t to);
bool patch_hop(uint8_t out[PATCH_MAX], uint64_t from, uint64_t to); /* false if out of reach */

/* Where the jump or hop at the start of `code` goes, or 0. */
uint64_t patch_target(const uint8_t code[PATCH_MAX], uint64_t from);

/*
 * If `code` is a site that sdt/sdt.h or libsdtprovider laid out, how many bytes of nops it starts
 * with that no branch can lead into; otherwise 0.
 */
size_t patch_room_at_marker(const uint8_t *code, size_t size);

/* If `code` starts with the function that libstapsdt makes for a marker, its size; otherwise 0. */
size_t patch_room_at_stub(const uint8_t *code, size_t size);

/* Whether a SIGTRAP with this si_code came from a breakpoint instruction. */
bool trap_is_breakpoint(int si_code);

/* ---- Relocated code ---- */

/*
 * Relocated code is a run of instructions that has been moved out of line, and a jump back. Each
 * instruction is rewritten so that it has the same effect there: a distance from the pc is
 * adjusted, a short branch is widened, and a call leaves its original return address.
 *
 * Before each instruction is a gate: a no-op as long as a jump, which becomes a jump to a
 * trampoline while a probe is on that instruction.
 *
 * A signal or a stop can find a thread anywhere in relocated code. So each instruction boundary has
 * a point, which says how to put the thread back in the original code.
 */
#define RELOCATED_MAX_INSTRUCTIONS 6
#define RELOCATED_MAX_ORIGINAL 32
#define RELOCATED_MAX_SIZE 256

/* What it means for a thread to be at `offset` in relocated code. */
struct relocated_point {
	uint64_t address; /* of the original instruction that it will run next */
	uint16_t offset;
	uint8_t pushed;		/* bytes to take off its stack first */
	bool hit_recorded;	/* that instruction's gate is behind it */
	bool after_system_call; /* a system call has left this code's address in a register */
};

/*
 * A jump or a branch by which a thread leaves relocated code. It can be linked to other relocated
 * code. Where a jump fits every instruction there is no need for that, and none is listed.
 */
struct relocated_exit {
	uint64_t target;
	uint16_t offset; /* of its distance, which has 32 bits and counts from its own end */
};

struct relocated_code {
	uint8_t code[RELOCATED_MAX_SIZE];
	size_t size;
	struct relocated_point points[4 * RELOCATED_MAX_INSTRUCTIONS + 1];
	size_t point_count;
	struct relocated_exit exits[RELOCATED_MAX_INSTRUCTIONS + 1];
	size_t exit_count;
};

/*
 * The same input always gives the same code. Returns false if an instruction cannot run at that
 * address. If only the jump back is out of reach, a breakpoint may take its place.
 */
bool relocated_build(const struct instruction *instructions, size_t count, uint64_t runtime_address,
		     struct relocated_code *out);

/* Takes a thread from that point to the original code. */
void relocated_leave(const struct relocated_point *point, struct registers *registers,
		     const struct memory *memory);

/* Writes the no-op of a gate that has no probe. */
void patch_open_gate(uint8_t out[PATCH_MAX]);

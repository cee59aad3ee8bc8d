/*
 * The scalable vector registers. Any system call cuts them to 128 bits and clears the predicates.
 */
#include <asm/ptrace.h>
#include <elf.h>
#include <signal.h>

#include "arch/aarch64/machine.h"
#include "runtime/aarch64/frame.h"

#define NOTE_STREAMING 0x40b /* NT_ARM_SSVE */
#define LONGEST_VECTOR 256

/* vectors_save() keeps this header, followed by the kernel's image of the registers. */
struct saved_header {
	uint64_t note;
	uint64_t unused;
};

static bool is_live(pid_t tid, unsigned int note, struct user_sve_header *header)
{
	return regset_get(tid, note, header, &(size_t){sizeof(*header)}) == 0 &&
	       (header->flags & SVE_PT_REGS_MASK) == SVE_PT_REGS_SVE;
}

bool vectors_save(pid_t tid, struct bytes *out)
{
	struct saved_header saved = {.note = NOTE_STREAMING};
	struct user_sve_header header;

	out->count = 0;
	if (!is_live(tid, NOTE_STREAMING, &header)) {
		saved.note = NT_ARM_SVE;
		if (!is_live(tid, NT_ARM_SVE, &header))
			return true;
	}

	size_t size = align_up(header.size, SVE_VQ_BYTES);

	if (!vec_reserve(out, sizeof(saved) + size))
		return false;
	memcpy(out->items, &saved, sizeof(saved));
	if (regset_get(tid, (unsigned int)saved.note, out->items + sizeof(saved), &size) == 0)
		out->count = sizeof(saved) + size;
	return true;
}

void vectors_restore(pid_t tid, const struct bytes *saved)
{
	struct saved_header header;

	if (!saved->count)
		return;
	memcpy(&header, saved->items, sizeof(header));
	regset_set(tid, (unsigned int)header.note, saved->items + sizeof(header),
		   saved->count - sizeof(header));
}

void vectors_load_frame(pid_t tid, const struct memory *memory, uint64_t start, uint64_t end,
			bool with_first_faults)
{
	size_t length = (end - start) / VECTOR_FRAME_SIZE, quads = length / SVE_VQ_BYTES;
	struct {
		struct user_sve_header header;
		uint8_t rest[(VECTOR_FRAME_SIZE + 1) * LONGEST_VECTOR];
	} image = {0};
	uint8_t *bytes = (uint8_t *)&image;
	struct user_fpsimd_state narrow;

	if (regset_get(tid, NT_ARM_SVE, &image, &(size_t){sizeof(image)}) < 0 ||
	    image.header.vl != length || length > LONGEST_VECTOR ||
	    regset_get(tid, NT_PRFPREG, &narrow, &(size_t){sizeof(narrow)}) < 0)
		return;
	/* The register of first faults follows the predicates, in the frame as in the image. */
	if (!memory->read(memory->context, start, bytes + SVE_PT_SVE_PREGS_OFFSET(quads),
			  (SVE_NUM_PREGS + with_first_faults) * SVE_PT_SVE_PREG_SIZE(quads)) ||
	    !memory->read(memory->context, start + VECTOR_FRAME_VECTORS * length,
			  bytes + SVE_PT_SVE_ZREGS_OFFSET, SVE_NUM_ZREGS * length))
		return;
	memcpy(bytes + SVE_PT_SVE_FPSR_OFFSET(quads), &narrow.fpsr, sizeof(narrow.fpsr));
	memcpy(bytes + SVE_PT_SVE_FPCR_OFFSET(quads), &narrow.fpcr, sizeof(narrow.fpcr));
	image.header.flags |= SVE_PT_REGS_SVE;
	image.header.size = (uint32_t)SVE_PT_SIZE(quads, SVE_PT_REGS_SVE);
	regset_set(tid, NT_ARM_SVE, &image, image.header.size);
}

/* The frames that are worked out from code, against the unwind tables of the C library. */
#include <dlfcn.h>
#include <dwarf.h>
#include <inttypes.h>

#include "arch/unwind.h"
#include "dwarf/cfi.h"
#include "dwarf/close.h"
#include "dwarf/frame_address.h"
#include "dwarf/unwind_code.h"
#include "unit/workshop.h"

struct comparison {
	struct object *truth;
	struct object *subject;
	size_t calls;
	size_t known;
};

/* Where the tables have a register: LAYOUT_UNKNOWN for what a layout cannot express. */
static int32_t slot_in_table(Dwarf_Frame *frame, int number)
{
	Dwarf_Op lent[3], *ops;
	size_t count;

	REQUIRE(dwarf_frame_register(frame, number, lent, &ops, &count) == 0);
	if (count == 0)
		return LAYOUT_IN_REGISTER;
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst
		       ? (int32_t)ops[1].number
		       : LAYOUT_UNKNOWN;
}

static void compare_call(struct comparison *c, const struct instruction *call)
{
	const struct unwind_machine *m = &unwind_machine;
	AUTO_FREE Dwarf_Frame *frame = cfi_frame_at(c->truth, call->address);
	struct frame_layout layout;
	uint16_t base;
	int64_t offset;

	if (!frame || !object_frame_address(c->truth, call->address, &base, &offset) ||
	    (base != m->stack_pointer && base != m->frame_pointer))
		return;
	c->calls++;
	if (!code_frame_at(c->subject, call->address + call->length, true, &layout) ||
	    layout.saved[m->return_register] == LAYOUT_UNKNOWN)
		return;

	int32_t found = base == m->stack_pointer ? layout.stack_pointer : layout.frame_pointer;

	if (found == LAYOUT_UNKNOWN)
		return;
	c->known++;
	CHECK(found == -offset, "%#" PRIx64 ": the frame is at %d, not %" PRId64, call->address,
	      -found, offset);
	for (int number = 0; number < LAYOUT_REGISTERS; number++) {
		if (!layout_follows((unsigned int)number) || layout.saved[number] == LAYOUT_UNKNOWN)
			continue;

		int32_t slot = slot_in_table(frame, number);

		/* Tables need not mention a copy of a register that still has its value. */
		CHECK(slot == layout.saved[number] || slot == LAYOUT_IN_REGISTER,
		      "%#" PRIx64 ": register %d is at %d, not %d", call->address, number,
		      layout.saved[number], slot);
	}
}

static void compare_calls(const char *truth, const char *subject, size_t least_percent)
{
	struct comparison c = {workshop_open(truth), workshop_open(subject), 0, 0};
	struct decoder *decoder;
	struct instruction one;

	REQUIRE(decoder_new(&decoder, NULL) == 0);
	vec_each(section, &c.truth->sections) {
		const GElf_Shdr *header = &section->header;
		size_t size;
		const uint8_t *code = object_bytes(c.truth, header->sh_addr, &size);

		for (size_t at = 0; header->sh_flags & SHF_EXECINSTR && at < header->sh_size;) {
			bool is_code =
				decode(decoder, code + at, size - at, header->sh_addr + at, &one);

			if (is_code && instruction_is_call(one.kind))
				compare_call(&c, &one);
			at += is_code ? one.length : 1;
		}
	}
	printf("%zu of %zu calls ", c.known, c.calls);
	CU_ASSERT(c.calls > 1000 && c.known * 100 >= c.calls * least_percent);
	decoder_free(decoder);
	object_close(c.truth);
	object_close(c.subject);
}

static const char *c_library(void)
{
	Dl_info info;

	workshop_enter("objcopy");
	REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
	return info.dli_fname;
}

/* It has the symbols of its debug file, if that is installed. */
static void as_installed(void)
{
	compare_calls(c_library(), c_library(), 80);
}

static void stripped(void)
{
	REQUIRE(shell("cp %s whole.so && objcopy -R .eh_frame -R .eh_frame_hdr -R .gnu_debuglink "
		      "-R .note.gnu.build-id whole.so bare.so 2>/dev/null",
		      c_library()));
	compare_calls("whole.so", "bare.so", 80);
}

UNIT_MAIN("code_frames", TEST(as_installed), TEST(stripped))

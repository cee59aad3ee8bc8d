/* Lays the runtime out as one piece of read-only memory, with entry.S first. */
ENTRY(runtime_partial_io)
SECTIONS
{
	.text : {
		*(.entry)
		runtime_compiled = .;
		*(.text .text.*)
		runtime_constants = .;
		*(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got)
		runtime_end = .;
	}
	.data : { *(.data .data.* .bss .bss.* COMMON .tdata .tbss) }
	/DISCARD/ : { *(.note.* .comment .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the runtime has a variable, and its memory is not writable")

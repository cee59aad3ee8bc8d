/* An exception table that sends an unwind from [from, to) to `pad`. */
.macro CATCH name, from, to, pad
	.cfi_personality 0x9b, personality
	.cfi_lsda 0x1b, .Ltable_\name
	.pushsection .gcc_except_table, "a"
.Ltable_\name:
	.byte 0xff, 0xff, 0x01
	.uleb128 .Ltable_end_\name - .Ltable_rows_\name
.Ltable_rows_\name:
	.uleb128 \from - case_\name, \to - \from, \pad - case_\name, 0
.Ltable_end_\name:
	.popsection
.endm

	.data
	.balign 8
personality:
	.quad __gcc_personality_v0

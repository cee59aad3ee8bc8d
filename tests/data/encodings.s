# x86-64 encodings that a C library seldom has. They are only decoded, never run.
data:
	nop

# EVEX: masks, broadcasts, rounding, scaled displacements, each opcode map, and immediates
	vaddpd data(%rip){1to8}, %zmm17, %zmm30{%k3}{z}
	vaddps {rz-sae}, %zmm1, %zmm2, %zmm3
	vmovdqu64 128(%rax, %r9, 8), %zmm5
	vmovdqu8 %zmm20, data(%rip){%k1}
	vpternlogd $0x96, data(%rip), %zmm1, %zmm2
	vpcmpub $4, data(%rip), %ymm18, %k2
	vpshufd $1, data(%rip), %zmm4
	vpsrlq $3, data(%rip), %zmm4
	vprold $3, data(%rip), %zmm4
	vcmpps $7, data(%rip), %zmm4, %k1
	vshufpd $5, data(%rip), %zmm4, %zmm5
	vpermt2w data(%rip), %zmm4, %zmm5
	vpgatherdd 4(%rax, %zmm2, 4), %zmm3{%k1}
	vpdpbusd data(%rip), %zmm1, %zmm2
	vaddph data(%rip), %zmm1, %zmm2
	vfmadd132ph data(%rip), %zmm1, %zmm2
	vcmpph $1, data(%rip), %zmm1, %k1

# VEX and XOP
	kmovq data(%rip), %k1
	kshiftlw $2, %k1, %k2
	vzeroall
	vldmxcsr data(%rip)
	vpextrw $1, %xmm1, %eax
	vpinsrw $1, data(%rip), %xmm1, %xmm2
	vblendvps %ymm1, data(%rip), %ymm2, %ymm3
	vfmaddps data(%rip), %xmm1, %xmm2, %xmm3
	bextr %eax, data(%rip), %ecx
	tileloadd (%rax, %rbx, 2), %tmm1
	tilerelease
	vprotd $3, data(%rip), %xmm1

# Newer members of old groups
	sha1rnds4 $1, data(%rip), %xmm1
	gf2p8affineqb $1, data(%rip), %xmm1
	aeskeygenassist $1, data(%rip), %xmm1
	adcx data(%rip), %rax
	movbe data(%rip), %ax
	movdiri %rax, data(%rip)
	movdir64b data(%rip), %rax
	clwb data(%rip)
	cldemote data(%rip)
	prefetchw data(%rip)
	xsavec64 data(%rip)
	rstorssp data(%rip)
	rdsspq %rax
	incsspq %rax
	rdpid %rax
	rdpkru
	serialize
	tpause %eax
	ud1 data(%rip), %eax

# Lengths that depend on a prefix
	movabs 0x1122334455667788, %al
	addr32 mov 0x11223344, %eax
	movabs $0x1122334455667788, %r9
	pushw $0x1234
	testw $0x1234, data(%rip)
	notw data(%rip)
	xacquire lock addl $0x12345, %fs:data(%rip)
	shldw $3, %ax, data(%rip)
	extrq $1, $2, %xmm1
	enter $16, $1
	lretl $8
	fldt data(%rip)
	xlat
	xabort $1
	xbegin 1f
1:	jecxz 1b
	.byte 0x66, 0x66, 0x48 # as in a call of __tls_get_addr
	call 1b

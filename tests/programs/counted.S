/* An AArch64 program of 20 million instructions for each word of its command line, and 7 more. */
	.globl _start
_start:	movz x0, 10000000 >> 16, lsl 16
	movk x0, 10000000 & 0xffff
	ldr x1, [sp]
	mul x0, x0, x1
1:	subs x0, x0, 1
	b.ne 1b
	mov x0, 0
	mov x8, 93 /* exit */
	svc 0

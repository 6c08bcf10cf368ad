/* Functions whose first bytes are hard to patch. main calls each 100 times and checks the results. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

	.text
	.balign 16
FUNCTION(tiny)
	ret
END(tiny)

	.balign 16
FUNCTION(loop_at_entry)
	add %rdi, %rsi
	dec %rdi
	jnz loop_at_entry
	mov %rsi, %rax
	ret
END(loop_at_entry)

	.balign 16
FUNCTION(loop_in_first_bytes)
	xor %eax, %eax
1:	add %rdi, %rax
	dec %rdi
	jnz 1b
	ret
END(loop_in_first_bytes)

	.balign 32
FUNCTION(call_in_first_bytes)
	push %rbx
	call *%rdi
	pop %rbx
	ret
END(call_in_first_bytes)

	.balign 16
FUNCTION(call_first)
	push %rbx
	call reads_data
	pop %rbx
	ret
END(call_first)

	.balign 16
FUNCTION(reads_data)
	cmpl $55, datum(%rip)
	mov datum(%rip), %eax
	ret
END(reads_data)

	.balign 16
FUNCTION(branch_first)
	test %edi, %edi
	jz 1f
	mov $55, %eax
	ret
1:	ud2
END(branch_first)

	.balign 16
FUNCTION(no_size)
	mov $55, %eax
	ret

	.balign 16
FUNCTION(falls_through)
	movq $54, -8(%rsp)
	stc
END(falls_through)
FUNCTION(with_live_state)
	mov -8(%rsp), %rax
	adc $0, %rax
	ret
END(with_live_state)

/* Each goes round as often as its argument says. */
	.balign 16
	.skip 16, 0xcc
FUNCTION(switch_to_first_bytes)
	xor %eax, %eax
1:	inc %eax
	lea offsets(%rip), %rdx
	xor %ecx, %ecx
	dec %edi
	setz %cl
	movslq (%rdx, %rcx, 4), %rcx
	add %rdx, %rcx
	jmp *%rcx
2:	ret
END(switch_to_first_bytes)
	.section .rodata
offsets: .long 1b - offsets, 2b - offsets

	.text
	.balign 16
	.skip 16, 0xcc
FUNCTION(goto_in_first_bytes)
	xor %eax, %eax
1:	inc %eax
	lea labels(%rip), %rdx
	xor %ecx, %ecx
	dec %edi
	setz %cl
	jmp *(%rdx, %rcx, 8)
2:	ret
END(goto_in_first_bytes)
	.data
	.balign 8
labels:	.quad 1b, 2b

	.text
	.balign 16
FUNCTION(switch_to_entry)
1:	lea to_entry(%rip), %rdx
	xor %ecx, %ecx
	dec %edi
	setz %cl
	movslq (%rdx, %rcx, 4), %rcx
	add %rdx, %rcx
	jmp *%rcx
2:	ret
END(switch_to_entry)
	.section .rodata
to_entry: .long 1b - to_entry, 2b - to_entry

	.text
	.balign 16
data_bytes:
	.long 0x90909090, 0x90909090

	.balign 16
FUNCTION(neighbour)
	ret
END(neighbour)

/* One byte, between two neighbours. */
FUNCTION(cramped)
	ret
END(cramped)

#define EXPECT_55(name) call name; cmp $55, %eax; jne 2f
FUNCTION(main)
	push %rbx
	mov $100, %ebx
1:	call tiny
	call cramped
	mov $10, %edi
	xor %esi, %esi
	EXPECT_55(loop_at_entry)
	mov $10, %edi
	EXPECT_55(loop_in_first_bytes)
	lea no_size(%rip), %rdi
	EXPECT_55(call_in_first_bytes)
	EXPECT_55(call_first)
	mov $1, %edi
	EXPECT_55(branch_first)
	EXPECT_55(falls_through)
	mov $55, %edi
	EXPECT_55(switch_to_first_bytes)
	mov $55, %edi
	EXPECT_55(goto_in_first_bytes)
	mov $55, %edi
	call switch_to_entry
	cmpl $0x90909090, data_bytes(%rip)
	jne 2f
	dec %ebx
	jnz 1b
2:	mov %ebx, %eax
	pop %rbx
	ret
END(main)

	.data
datum:	.long 55
	.section .note.GNU-stack, "", @progbits

/* SPDX-License-Identifier: MIT */
/*
 * The fast paths: four instructions to allocate and five to free. They are in assembly because
 * every one must end in a jump, whatever the compiler's flags: a frame of ours would cost time and
 * show in the program's stacks. They clobber only registers that their function does not take.
 */
#include <cet.h>

#include "lib/malloc/functions.h"

.macro BEGIN name
	.p2align 4
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

/* Calls handler(a, b, c, &function_symbol) in place of the function. */
.macro SLOW_PATH handler, symbol
	lea function_\symbol(%rip), %rcx
	jmp \handler
.endm

/* The countdown is the first word of thread_state. The slow path gets it back untouched. */
.macro COUNT_DOWN symbol, size, handler=allocate_slowly
	mov thread_state@gottpoff(%rip), %r11
	sub \size, %fs:(%r11)
	jbe 1f
	jmp *function_\symbol+FUNCTION_NEXT(%rip)
1:	add \size, %fs:(%r11)
2:	SLOW_PATH \handler, \symbol
.endm

/* Goes to the next label 2 if the block may be a tracked one. */
.macro PROBE_FILTER block=%edi
	imul $FILTER_MULTIPLIER, \block, %eax
	lea tracked_filter(%rip), %r11
	shr $FILTER_SHIFT, %eax
	cmpb $0, (%r11, %rax)
	jne 2f
.endm

.macro RELEASE symbol
	PROBE_FILTER
	jmp *function_\symbol+FUNCTION_NEXT(%rip)
2:	SLOW_PATH release_slowly, \symbol
.endm

.macro FIRST_CALL symbol
	.hidden first_\symbol
BEGIN first_\symbol
	SLOW_PATH resolve_and_go_on, \symbol
END first_\symbol
.endm

/* A name for this library's definition, even where the program has replaced the function. */
.macro BEGIN_WITH_ENTRY symbol
	.globl entry_\symbol
	.hidden entry_\symbol
	.set entry_\symbol, .Lentry_\symbol
	.p2align 4
.Lentry_\symbol:
BEGIN \symbol
.endm

/* The block is forgotten before the call, so that one which is only resized is not followed. */
.macro OWN_RELEASE symbol, block, low_half
	.hidden entry_\symbol
BEGIN entry_\symbol
	PROBE_FILTER \low_half
	jmp *original_\symbol(%rip)
2:	mov \block, %rax
	mov original_\symbol(%rip), %r11
	jmp forget_and_go_on
END entry_\symbol
.endm

.macro ALLOCATOR symbol, size
BEGIN_WITH_ENTRY \symbol
	COUNT_DOWN \symbol, \size
END \symbol
.endm

.macro OPERATOR symbol, fast_path:vararg
BEGIN \symbol
	jmp *function_\symbol+FUNCTION_ROUTE(%rip)
END \symbol
	.hidden watched_\symbol
BEGIN watched_\symbol
	\fast_path
END watched_\symbol
	FIRST_CALL \symbol
.endm

/* Another spelling of a function, which the program itself may have replaced. */
.macro SYNONYM symbol, original
BEGIN \symbol
	jmp *\original@GOTPCREL(%rip)
END \symbol
.endm

	.text

#define ARGUMENT_0 %rdi
#define ARGUMENT_1 %rsi
#define ARGUMENT_2 %rdx
#define BLOCK_0 %rdi, %edi
#define BLOCK_1 %rsi, %esi
#define DEFINE_OWN_RELEASE(symbol, block) OWN_RELEASE symbol, BLOCK_##block;
#define DEFINE_ALLOCATOR(symbol, size, kind) ALLOCATOR symbol, ARGUMENT_##size;
#define DEFINE_NEW(symbol, kind, aligned, release) OPERATOR symbol, COUNT_DOWN symbol, %rdi;
#define DEFINE_DELETE(symbol) OPERATOR symbol, RELEASE symbol;

PLAIN_ALLOCATORS(DEFINE_ALLOCATOR)

/* The filter's count chooses the way on, which saves a test. One label reaches both tables. */
BEGIN_WITH_ENTRY free
	imul $FILTER_MULTIPLIER, %edi, %eax
	lea .Lfree_slowly(%rip), %r11
	shr $FILTER_SHIFT, %eax
	movzbl tracked_filter - .Lfree_slowly(%r11, %rax), %eax
	jmp *free_routes - .Lfree_slowly(%r11, %rax, 8)
.Lfree_slowly:
	_CET_ENDBR
	SLOW_PATH release_slowly, free
END free
FIRST_CALL free

	.pushsection .data
	.p2align 3
	.globl free_routes
	.hidden free_routes, tracked_filter
free_routes:
	.quad first_free
	.rept 255
	.quad .Lfree_slowly
	.endr
	.popsection

BEGIN_WITH_ENTRY calloc
	mov %rdi, %rax
	mul %rsi
	jo 2f
	COUNT_DOWN calloc, %rax
END calloc

BEGIN_WITH_ENTRY realloc
	PROBE_FILTER
	COUNT_DOWN realloc, %rsi, reallocate_slowly
END realloc

/* A product that overflows becomes a size that the allocator refuses with ENOMEM. */
BEGIN reallocarray
	mov %rsi, %rax
	mul %rdx
	sbb %rsi, %rsi
	or %rax, %rsi
	jmp *realloc@GOTPCREL(%rip)
END reallocarray

SYNONYM cfree, free
SYNONYM free_sized, free
SYNONYM free_aligned_sized, free

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)
OWN_RELEASES(DEFINE_OWN_RELEASE)

.macro SAVE register
	push \register
	.cfi_adjust_cfa_offset 8
.endm

.macro RESTORE register
	pop \register
	.cfi_adjust_cfa_offset -8
.endm

	.hidden resolve_and_go_on
BEGIN resolve_and_go_on
	SAVE %rdi
	SAVE %rsi
	SAVE %rdx
	mov %rcx, %rdi
	call function_resolve
	RESTORE %rdx
	RESTORE %rsi
	RESTORE %rdi
	jmp *%rax
END resolve_and_go_on

/* Takes the block in %rax, and in %r11 the function to go on to, which may have six arguments. */
	.hidden forget_and_go_on
BEGIN forget_and_go_on
	.irp register, %r11, %rdi, %rsi, %rdx, %rcx, %r8, %r9
	SAVE \register
	.endr
	mov %rax, %rdi
	call forget_block
	.irp register, %r9, %r8, %rcx, %rdx, %rsi, %rdi, %r11
	RESTORE \register
	.endr
	jmp *%r11
END forget_and_go_on

	.section .note.GNU-stack, "", @progbits

/* The tokens and expressions that every assembler's operands are made of. */
#pragma once

#include "arch/dialect.h"

/* These two make the operand unreadable, unless it already is. */
void lex_refuse(struct lexer *lexer, const char *format, ...) PRINTF_LIKE(2, 3);
void lex_refuse_syntax(struct lexer *lexer);

/* Returns the next character that is no blank, or NUL at the end. */
char lex_peek(struct lexer *lexer);

/* The next four functions skip blanks first. One that returns false has consumed nothing else. */
bool lex_accept(struct lexer *lexer, const char *token);
void lex_expect(struct lexer *lexer, const char *token);
bool lex_number(struct lexer *lexer, uint64_t *out);
bool lex_register(struct lexer *lexer, struct named_register *out);

/* Reads a register, and makes the operand unreadable if none is there. */
struct named_register lex_required_register(struct lexer *lexer);

/* Reads a sum of numbers and at most one symbol into the fetch's offset and add_load_bias. */
void lex_expression(struct lexer *lexer, struct fetch *fetch);

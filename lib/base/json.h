/*
 * A JSON writer. `key` names the member inside an object and is NULL inside an array.
 * Output is valid UTF-8 whatever the strings hold.
 */
#pragma once

#include "base/buffer.h"

struct json {
	buffer *out;
	bool compact; /* no spaces, and one line */
	unsigned depth;
	bool has_items; /* in the innermost open object or array */
};

/* The brackets are '{' and '}', or '[' and ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL is written as null. */
void json_string(struct json *json, const char *key, const char *text);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);

/* Exactly value / 1,000,000. */
void json_millionths(struct json *json, const char *key, uint64_t value);

/* NaN is written as null. */
void json_number(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

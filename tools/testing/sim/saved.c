// SPDX-License-Identifier: GPL-2.0
/* The consumer's data that a connection may keep, for answering duplicates. */

#include <stdlib.h>

#include "sim.h"

struct cm_saved *save_data(const struct cm_msg *msg)
{
	struct cm_saved *saved;

	saved = malloc(sizeof(*saved) + msg->data_len + msg->info_len);
	assert(saved);
	saved->data_len = msg->data_len;
	saved->info_len = msg->info_len;
	if (msg->data_len)
		memcpy(saved->bytes, msg->data, msg->data_len);
	if (msg->info_len)
		memcpy(saved->bytes + msg->data_len, msg->info, msg->info_len);
	return saved;
}

/* Frees what the protocol has let go of, so that the sanitizer sees any use. */
void keep_saved(const struct cm_conn *conn, struct cm_saved **kept, struct cm_saved *offered)
{
	if (conn->saved != *kept) {
		free(*kept);
		*kept = conn->saved ? offered : NULL;
	}
	if (*kept != offered)
		free(offered);
}

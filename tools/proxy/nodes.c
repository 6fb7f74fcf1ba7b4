// SPDX-License-Identifier: GPL-2.0
/* What a client holds: links, channels and ids. Each counts as a handle. */

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "daemon.h"

static unsigned int nr_handles;

bool take_handle(void)
{
	if (nr_handles >= options.max_handles)
		return refuse(EMFILE, "a client may have %u handles (--max-handles)", nr_handles);
	nr_handles++;
	return true;
}

void return_handle(void)
{
	nr_handles--;
}

static int compare(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

void *node_add(void **tree, uint32_t key, size_t size)
{
	uint32_t *node = calloc(1, size);

	if (node)
		*node = key;
	if (!node || !tsearch(node, tree, compare))
		cut_off(ENOMEM, "the daemon is out of memory");
	return node;
}

void *node_find(void *const *tree, uint32_t key)
{
	void **found = tfind(&key, tree, compare);

	return found ? *found : NULL;
}

void node_remove(void **tree, void *node)
{
	tdelete(node, tree, compare);
}

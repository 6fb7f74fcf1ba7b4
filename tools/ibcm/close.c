// SPDX-License-Identifier: GPL-2.0
/* ibcm close: disconnect the connections that pass the filter, and list them. */

#include <errno.h>

#include "ibcm.h"

struct closer {
	struct table table;
	uint64_t closed, failed;
};

static void close_one(json_object *id, void *context)
{
	uint32_t local_id = number(member(id, "local"), "id");
	struct closer *closer = context;
	int error;

	if (!is_established(string(id, "state")))
		return;
	error = options.dry_run ? 0 : close_connection(local_id, number(member(id, "remote"), "id"));
	/* It has ended by itself, or with its other end if both are on this host. */
	if (error == ENOTCONN)
		return;
	if (error) {
		warnx("0x%08x: %s", local_id, strerror(error));
		closer->failed++;
		return;
	}
	closer->closed++;
	list_one(id, &closer->table);
}

int run_close(void)
{
	struct closer closer = {};

	if (!options.has_filter)
		errx(EXIT_USAGE, "close needs a filter, such as \"peer ADDRESS\" or \"port N\"");
	if (options.filter.state && !is_established(options.filter.state))
		errx(EXIT_USAGE, "close ends only established connections, and none in state '%s'",
		     options.filter.state);
	/* An id that is 0 matches nothing, but is refused without the capability. */
	close_connection(0, 0);
	begin_list(&closer.table);
	dump(IB_CM_NL_CMD_GET_CONNECTION, close_one, &closer);
	end_list(&closer.table);
	fflush(stdout);
	fprintf(stderr, "%" PRIu64 " %s\n", closer.closed,
		options.dry_run ? "would be closed" : "closed");
	return closer.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

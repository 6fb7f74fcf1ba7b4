// SPDX-License-Identifier: GPL-2.0
/* A dump of the recent failures works on a copy, so it holds no lock while its reader waits. */

#include "attrs.h"
#include "diag/failures.h"
#include "family.h"

struct failure_dump {
	struct cm_reader reader;
	struct cm_failure *copies;
	unsigned int count, next;
};

int cm_nl_start_failures(struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	static_assert(sizeof(*dump) <= sizeof(cb->ctx));

	dump->reader = cm_nl_reader_of(cb->skb);
	if (!cm_nl_admit_dump(&dump->reader))
		return -EBUSY;
	dump->copies = cm_failures_copy(&dump->count);
	if (!dump->copies)
		cm_nl_release_dump(&dump->reader);
	return dump->copies ? 0 : -ENOMEM;
}

static bool put_failure(struct sk_buff *skb, const struct cm_reader *reader,
			struct cm_failure *failure)
{
	cm_nl_hide_ids(reader, &failure->report.endpoints);
	return cm_nl_put_us(skb, IB_CM_NL_A_TIME_US, failure->latest) ||
	       cm_nl_put_us(skb, IB_CM_NL_A_FIRST_TIME_US, failure->first) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, failure->count) ||
	       cm_nl_put_report(skb, &failure->report, reader->sees_all) ||
	       cm_nl_put_history(skb, &failure->history);
}

int cm_nl_dump_failures(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	for (; dump->next < dump->count; dump->next++) {
		struct cm_failure *failure = &dump->copies[dump->next];
		void *header;

		if (!cm_nl_may_see(&dump->reader, failure->report.owner))
			continue;
		header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_FAILURE);
		if (cm_nl_end(skb, header, !header || put_failure(skb, &dump->reader, failure)))
			return skb->len ?: -EMSGSIZE;
	}
	return 0;
}

int cm_nl_finish_failures(struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	cm_failures_free(dump->copies, dump->count);
	cm_nl_release_dump(&dump->reader);
	return 0;
}

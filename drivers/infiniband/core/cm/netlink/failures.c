// SPDX-License-Identifier: GPL-2.0
/* A dump of the recent failures works on a copy, so it holds no lock while its reader waits. */

#include "attrs.h"
#include "diag/failures.h"
#include "family.h"

struct failure_dump {
	struct cm_failure *copies;
	unsigned int count, next;
};

int cm_nl_start_failures(struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	dump->copies = cm_failures_copy(&dump->count);
	return dump->copies ? 0 : -ENOMEM;
}

static bool put_failure(struct sk_buff *skb, const struct cm_failure *failure)
{
	return cm_nl_put_us(skb, IB_CM_NL_A_TIME_US, failure->latest) ||
	       cm_nl_put_us(skb, IB_CM_NL_A_FIRST_TIME_US, failure->first) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, failure->count) ||
	       cm_nl_put_report(skb, &failure->report) ||
	       (*failure->owner.name &&
		nla_put_string(skb, IB_CM_NL_A_OWNER, failure->owner.name)) ||
	       cm_nl_put_history(skb, &failure->history);
}

int cm_nl_dump_failures(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	for (; dump->next < dump->count; dump->next++) {
		void *header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_FAILURE);

		if (cm_nl_end(skb, header, !header || put_failure(skb, &dump->copies[dump->next])))
			return skb->len ?: -EMSGSIZE;
	}
	return 0;
}

int cm_nl_finish_failures(struct netlink_callback *cb)
{
	kvfree(((struct failure_dump *)cb->ctx)->copies);
	return 0;
}

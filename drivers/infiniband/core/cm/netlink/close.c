// SPDX-License-Identifier: GPL-2.0
/* An administrator may end a connection, as with SOCK_DESTROY. */

#include "attrs.h"
#include "compat/netlink.h"
#include "conn/engine.h"
#include "family.h"

/* An id may have connected anew since the caller saw it, which the remote id shows. */
int cm_nl_close(struct sk_buff *request, struct genl_info *info)
{
	const struct nlattr *remote_id = info->attrs[IB_CM_NL_A_REMOTE_ID];
	struct cm_id *id;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, IB_CM_NL_A_ID))
		return -EINVAL;
	id = cm_nl_find_id(request, info);
	if (!id)
		return -ENOTCONN;
	err = cm_id_abort(id, remote_id ? nla_get_u32(remote_id) : 0, CM_CAUSE_CLOSED_BY_ADMIN);
	cm_id_put(id);
	return err;
}

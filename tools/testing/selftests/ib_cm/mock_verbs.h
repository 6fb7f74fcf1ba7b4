/* SPDX-License-Identifier: GPL-2.0 */
/* The verbs that a mock HCA must have, and in which no test takes an interest. */
#ifndef SELFTEST_MOCK_VERBS_H
#define SELFTEST_MOCK_VERBS_H

#include <rdma/ib_verbs.h>

/* Whoever includes this defines it. */
static void init_cq(struct ib_cq *cq);

static int create_cq_udata(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			   struct ib_udata *udata)
{
	init_cq(cq);
	return 0;
}

static int create_cq_bundle(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			    struct uverbs_attr_bundle *attrs)
{
	return create_cq_udata(cq, attr, NULL);
}

static int pd_nothing(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata)
{
	return 0;
}

/* Never called, but kernel clients skip a device that lacks them. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				 int access, struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

struct mock_pd {
	struct ib_pd ib;
};

/* For ib_set_device_ops(), beside the mock's own */
static const struct ib_device_ops idle_ops = {
	.alloc_pd = pd_nothing,
	.dealloc_pd = pd_nothing,
	/* The last parameter's type depends on the kernel. */
	.create_cq = __builtin_choose_expr(__same_type(idle_ops.create_cq, &create_cq_udata),
					   create_cq_udata, create_cq_bundle),
	.modify_qp = modify_qp,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, mock_pd, ib),
};

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/* What the mock HCAs share: their set-up, and the verbs that no test looks at. */
#ifndef SELFTEST_MOCK_VERBS_H
#define SELFTEST_MOCK_VERBS_H

#include <rdma/ib_verbs.h>

/* Whoever includes this defines these. */
static void init_cq(struct ib_cq *cq);
static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata);
static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata);

struct mock_qp {
	struct ib_qp ib;
	u32 port;	/* An older ib_core leaves its own at 0. */
};

#define port_of(qp)	(container_of(qp, struct mock_qp, ib)->port)

#ifndef CM_HAVE_QP_SIZE
/* Here a QP's memory is the driver's. */
static struct ib_qp *allocate_qp(struct ib_pd *pd, struct ib_qp_init_attr *init,
				 struct ib_udata *udata)
{
	struct ib_qp *qp = kzalloc(sizeof(struct mock_qp), GFP_KERNEL);

	if (!qp)
		return ERR_PTR(-ENOMEM);
	qp->device = pd->device;
	create_qp(qp, init, udata);
	return qp;
}

static int free_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	destroy_qp(qp, udata);
	kfree(qp);
	return 0;
}
#endif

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

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
#ifdef CM_HAVE_DMAH
				 struct ib_dmah *dmah,
#endif
				 struct ib_udata *udata)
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

struct mock_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
	atomic_t sends;
};

static struct mock_ah *to_ah(struct ib_ah *ah)
{
	return container_of(ah, struct mock_ah, ib);
}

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
	INIT_RDMA_OBJ_SIZE(ib_ah, mock_ah, ib),
#ifdef CM_HAVE_QP_SIZE
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, mock_qp, ib),
#else
	.create_qp = allocate_qp,
	.destroy_qp = free_qp,
#endif
};

static void init_device(struct ib_device *device, u32 nr_ports,
			const struct ib_device_ops *own_ops)
{
	device->node_type = RDMA_NODE_IB_CA;
	device->phys_port_cnt = nr_ports;
	device->num_comp_vectors = 1;
	ib_set_device_ops(device, own_ops);
	ib_set_device_ops(device, &idle_ops);
}

#endif

// SPDX-License-Identifier: GPL-2.0
/* Making an HCA, and answering ib_core's queries about it. */

#include <linux/module.h>
#include <linux/pci.h>

#include "qp.h"

#define MAX_RD_ATOMIC	16
#define MAX_SGE		32
#define MAX_OBJECTS	16384

/* The HCAs count their QPs from different numbers, so that a mix-up shows. */
#define FIRST_QPN(index)	(0x100 * ((index) + 1))

static const struct rvt_driver_params parameters = {
	.props = {
		.device_cap_flags = IB_DEVICE_AUTO_PATH_MIG |
				    IB_DEVICE_BAD_PKEY_CNTR |
				    IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_RC_RNR_NAK_GEN |
				    IB_DEVICE_SYS_IMAGE_GUID,
		.page_size_cap = PAGE_SIZE,
		.max_mr_size = U64_MAX,
		.max_fast_reg_page_list_len = IBLOOP_MAX_MESSAGE / PAGE_SIZE,
		.max_pd = MAX_OBJECTS,
		.max_ah = 4 * MAX_OBJECTS,
		.max_cq = 2 * MAX_OBJECTS,
		.max_cqe = 4 * MAX_OBJECTS,
		.max_qp = MAX_OBJECTS,
		.max_qp_wr = MAX_OBJECTS,
		.max_send_sge = MAX_SGE,
		.max_recv_sge = MAX_SGE,
		.max_sge_rd = MAX_SGE,
		.max_qp_rd_atom = MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = MAX_RD_ATOMIC,
		.max_res_rd_atom = MAX_RD_ATOMIC * MAX_OBJECTS,
		.max_srq = MAX_OBJECTS,
		.max_srq_wr = MAX_OBJECTS,
		.max_srq_sge = MAX_SGE,
		.max_mcast_grp = 1024,
		.max_mcast_qp_attach = IBLOOP_MAX_GROUP_QPS,
		.max_total_mcast_qp_attach = 1024 * IBLOOP_MAX_GROUP_QPS,
		.max_pkeys = IBLOOP_PKEYS,
	},
	.lkey_table_size = 16,		/* in bits */
	.qp_table_size = 256,
	/* Reserving these makes rdmavt allocate the map that alloc_qpn() uses. */
	.qpn_res_start = 0,
	.qpn_res_end = 1,
	.npkeys = IBLOOP_PKEYS,
	.psn_mask = GENMASK(23, 0),
	.psn_modify_mask = GENMASK(23, 0),
	.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
	.max_mad_size = IB_MGMT_MAD_SIZE,
	.max_rdma_atomic = MAX_RD_ATOMIC,
};

static int query_port(struct ib_device *ibdev, ib_port_num_t port_num,
		      struct ib_port_attr *attr)
{
	const struct ibloop_port *port = &ibloop_hca_port(ibdev, port_num)->link;
	const struct ib_port_info *info = &port->info;
	unsigned long flags;

	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	*attr = (struct ib_port_attr) {
		.subnet_prefix = be64_to_cpu(info->gid_prefix),
		.state = port->state,
		.phys_state = ibloop_port_phys_state(port),
		.max_mtu = IBLOOP_MTU,
		.active_mtu = FIELD_GET(PORT_INFO_NEIGHBOR_MTU,
					info->neighbormtu_mastersmsl),
		.gid_tbl_len = info->guid_cap,
		.pkey_tbl_len = IBLOOP_PKEYS,
		.port_cap_flags = be32_to_cpu(info->cap_mask),
		.max_msg_sz = IBLOOP_MAX_MESSAGE,
		.bad_pkey_cntr = be16_to_cpu(info->pkey_violations),
		.qkey_viol_cntr = be16_to_cpu(info->qkey_violations),
		.lid = ibloop_port_lid(port),
		.lmc = ibloop_port_lmc(port),
		.sm_lid = be16_to_cpu(info->sm_lid),
		.sm_sl = FIELD_GET(PORT_INFO_SM_SL, info->neighbormtu_mastersmsl),
		.subnet_timeout = info->clientrereg_resv_subnetto,
		.max_vl_num = FIELD_GET(PORT_INFO_VL_CAP, info->vlcap_inittype),
		.active_width = info->link_width_active,
		.active_speed = FIELD_GET(PORT_INFO_SPEED_ACTIVE,
					  info->linkspeedactive_enabled),
	};
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);
	return 0;
}

static int query_gid(struct ib_device *ibdev, ib_port_num_t port_num, int index,
		     union ib_gid *gid)
{
	const struct ibloop_port *port = &ibloop_hca_port(ibdev, port_num)->link;
	unsigned long flags;

	if (index)
		return -EINVAL;
	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	gid->global.subnet_prefix = port->info.gid_prefix;
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);
	gid->global.interface_id = ibloop_port_guid(port);
	return 0;
}

static int query_pkey(struct ib_device *ibdev, ib_port_num_t port_num, u16 index,
		      u16 *pkey)
{
	unsigned long flags;

	if (index >= IBLOOP_PKEYS)
		return -EINVAL;
	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	*pkey = ibloop_hca_port(ibdev, port_num)->link.pkeys[index];
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);
	return 0;
}

static int modify_device(struct ib_device *ibdev, int mask,
			 struct ib_device_modify *modify)
{
	struct ibloop_node *node = &ibloop_hca(ibdev)->node;
	unsigned long flags;

	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	memcpy(node->description, modify->node_desc, IB_DEVICE_NODE_DESC_MAX);
	memcpy(ibdev->node_desc, modify->node_desc, IB_DEVICE_NODE_DESC_MAX);
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	/* Its provider in libibverbs knows rdmavt's ABI and nothing more. */
	.driver_id = RDMA_DRIVER_QIB,

	.modify_device = modify_device,
	.modify_port = ibloop_modify_port,
	.process_mad = ibloop_process_mad,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
	IB_NO_PORT_GROUPS
};

/* rdmavt takes the name for its messages from this, and nothing else. */
static struct pci_dev *get_pci_dev(struct rvt_dev_info *rdi)
{
	static struct pci_dev nameplate = { .dev.init_name = KBUILD_MODNAME };

	return &nameplate;
}

static void describe(struct ibloop_hca *hca, unsigned int index, u8 nr_ports)
{
	struct rvt_dev_info *rdi = &hca->rdi;
	struct ib_device *ibdev = &rdi->ibdev;

	snprintf(ibdev->name, sizeof(ibdev->name), KBUILD_MODNAME "%u", index);
	dev_set_name(&ibdev->dev, "%s", ibdev->name);
	hca->node.type = RDMA_NODE_IB_CA;
	hca->node.guid = IBLOOP_GUID(index + 1);
	hca->node.nr_ports = nr_ports;
	strscpy(hca->node.description, ibdev->name, IB_DEVICE_NODE_DESC_MAX);

	strscpy(ibdev->node_desc, ibdev->name, IB_DEVICE_NODE_DESC_MAX);
	ibdev->node_guid = cpu_to_be64(hca->node.guid);
	ibdev->phys_port_cnt = nr_ports;
	ib_set_device_ops(ibdev, &device_ops);

	rdi->dparms = parameters;
	rdi->dparms.props.sys_image_guid = ibdev->node_guid;
	rdi->dparms.nports = nr_ports;
	/* rdmavt runs completion handlers on this node's first CPU. */
	rdi->dparms.node = cpu_to_node(raw_smp_processor_id());
	rdi->dparms.qpn_start = FIRST_QPN(index);
	rdi->driver_f.get_pci_dev = get_pci_dev;
	ibloop_qp_setup(rdi);
}

static int add_port(struct ibloop_hca *hca, u8 num, struct ibloop_port *peer)
{
	struct ibloop_hca_port *port = &hca->ports[num - 1];
	struct mthca_events *hook;

	ibloop_port_init(&port->link, &hca->node, num);
	port->link.info.cap_mask = cpu_to_be32(IB_PORT_TRAP_SUP |
					       IB_PORT_AUTO_MIGR_SUP |
					       IB_PORT_SYS_IMAGE_GUID_SUP |
					       IB_PORT_CAP_MASK_NOTICE_SUP |
					       IB_PORT_CLIENT_REG_SUP);
	port->link.peer = peer;
	peer->peer = &port->link;

	hook = mthca_events_create(&hca->rdi.ibdev, num);
	if (IS_ERR(hook))
		return PTR_ERR(hook);
	port->hook = hook;

	spin_lock_init(&port->rvp.lock);
	return rvt_init_port(&hca->rdi, &port->rvp, num - 1, port->link.pkeys);
}

static void free_hca(struct ibloop_hca *hca)
{
	u8 i;

	for (i = 0; i < hca->node.nr_ports; i++)
		mthca_events_destroy(hca->ports[i].hook);
	rvt_dealloc_device(&hca->rdi);
}

/* The HCA is registered, with its cables pulled. */
struct ibloop_hca *ibloop_hca_create(struct device *parent, unsigned int index,
				     u8 nr_ports)
{
	struct rvt_dev_info *rdi;
	struct ibloop_hca *hca;
	int err = 0;
	u8 num;

	BUILD_BUG_ON(offsetof(struct ibloop_hca, rdi));
	rdi = rvt_alloc_device(sizeof(*hca), nr_ports);
	if (!rdi)
		return ERR_PTR(-ENOMEM);
	hca = ibloop_hca(&rdi->ibdev);
	rdi->ibdev.dev.parent = parent;
	describe(hca, index, nr_ports);

	for (num = 1; num <= nr_ports && !err; num++)
		err = add_port(hca, num, ibloop_switch_port(index * nr_ports + num));
	if (!err)
		err = rvt_register_device(rdi);
	if (!err)
		return hca;
	free_hca(hca);
	return ERR_PTR(err);
}

/* The links stay up while consumers say goodbye, and go down with QP0. */
void ibloop_hca_destroy(struct ibloop_hca *hca)
{
	u8 i;

	/* Or they would wait to leave their groups, even with no subnet manager. */
	for (i = 0; i < hca->node.nr_ports; i++)
		ibloop_port_event(&hca->ports[i].link, IB_EVENT_PORT_ERR);
	rvt_unregister_device(&hca->rdi);
	free_hca(hca);
}

void ibloop_hca_plug_in(struct ibloop_hca *hca)
{
	u8 i;

	for (i = 0; i < hca->node.nr_ports; i++)
		ibloop_cable_set(&hca->ports[i].link, true);
}

/* SPDX-License-Identifier: GPL-2.0 */
/* This header covers what differs between RDMA stacks, or is missing from their header packages. */
#ifndef CM_COMPAT_RDMA_H
#define CM_COMPAT_RDMA_H

#include <rdma/ib_cm.h>
#include <rdma/ib_verbs.h>

/* A driver's callbacks take a port's number in this type, which used to be u8. */
#define ib_port_num_t	typeof_member(struct ib_qp_attr, port_num)

#ifdef CM_HAVE_PORT_GROUPS
#include <rdma/ib_sysfs.h>

/* rdmavt insists on this member of a driver's ops. */
#define IB_NO_PORT_GROUPS	.port_groups = (const struct attribute_group *[]){ NULL },
#else
struct ib_port_attribute {
	struct attribute attr;
	ssize_t (*show)(struct ib_device *ibdev, u32 port_num, struct ib_port_attribute *attr,
			char *buf);
};

/* ib_core declares these in a private header. It does not change @type. */
int ib_port_register_module_stat(struct ib_device *ibdev, u8 port_num, struct kobject *kobj,
				 const struct kobj_type *type, const char *name);
void ib_port_unregister_module_stat(struct kobject *kobj);

static inline int ib_init_no_port_files(struct ib_device *ibdev, u8 port_num, struct kobject *kobj)
{
	return 0;
}

#define IB_NO_PORT_GROUPS	.init_port = ib_init_no_port_files,
#endif

/* ib_core declares these in a private header. If it lacks them, sysfs.c has them. */
int ib_port_register_client_groups(struct ib_device *ibdev, u32 port_num,
				   const struct attribute_group **groups);
void ib_port_unregister_client_groups(struct ib_device *ibdev, u32 port_num,
				      const struct attribute_group **groups);

#ifndef CM_HAVE_IMMUTABLE_READ
#define ib_port_immutable_read(ibdev, num)	(&(ibdev)->port_data[num].immutable)
#endif

/*
 * Stock's destroy used to wait until the id's messages had left. One that does not wait ends a
 * large job sooner, so we follow it. No header shows that change, and this is the next one.
 */
#ifdef CM_HAVE_PREPARE_MRA
#define CM_DESTROY_AWAITS_SENDS	false
#else
#define CM_DESTROY_AWAITS_SENDS	true
#endif

/* Returns the path that data takes through a router in one direction, or NULL. */
static inline struct sa_path_rec *cm_routed_path(const struct ib_cm_req_param *param, bool inbound)
{
#ifdef CM_HAVE_INBOUND_PATH
	return inbound ? param->primary_path_inbound : param->primary_path_outbound;
#else
	return NULL;
#endif
}

static inline void cm_clear_routed_paths(struct ib_cm_req_param *param)
{
#ifdef CM_HAVE_INBOUND_PATH
	param->primary_path_inbound = NULL;
	param->primary_path_outbound = NULL;
#endif
}

static inline void cm_set_service_mask(struct ib_cm_id *cm_id, u64 mask)
{
#ifdef CM_HAVE_SERVICE_MASK
	cm_id->service_mask = cpu_to_be64(mask);
#endif
}

/* Returns the access flags for RDMA FLUSH, if both kernel and device have it. */
static inline int cm_flush_access(const struct ib_device *ibdev)
{
#ifdef CM_HAVE_IB_FLUSH
	if (ibdev->attrs.device_cap_flags &
	    (IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT))
		return IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT;
#endif
	return 0;
}

#endif /* CM_COMPAT_RDMA_H */

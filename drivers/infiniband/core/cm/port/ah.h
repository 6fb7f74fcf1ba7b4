/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_AH_H
#define CM_PORT_AH_H

#include <rdma/ib_mad.h>

struct cm_device;
struct cm_port;

/* An address says where a message goes. The MAD layer builds the last two into its buffer. */
struct cm_address {
	const struct rdma_ah_attr *attr;
	u16 pkey_index;
	u32 qpn;
};

/* All messages to one address share an entry, and so its handle. */
struct cm_ah {
	struct hlist_node node;
	struct list_head unused;	/* on the idle or the dead list */
	struct cm_port *port;
	struct ib_ah *handle;		/* NULL until cm_buffer_address() */
	struct cm_ah *lender;		/* of @handle, or NULL if that is its own */
	unsigned int users;
	bool outdated;			/* It gets no new users, but may lend its handle. */
	u16 pkey_index;
	u32 qpn;
	struct rdma_ah_attr attr;
};

int cm_ahs_init(void);
void cm_ahs_exit(void);
int cm_ah_cache_init(struct cm_port *port);
unsigned int cm_ah_share(const struct cm_port *port);
void cm_ah_cache_release_gids(struct cm_port *port);
void cm_ah_cache_flush(struct cm_port *port);
void cm_ah_cache_close(struct cm_port *port);
struct ib_mad_send_buf *cm_buffer_get(struct cm_port *port, const struct cm_address *to);
struct ib_mad_send_buf *cm_buffer_get_like(const struct ib_mad_send_buf *other);
void cm_buffer_put(struct ib_mad_send_buf *buf);
void cm_buffer_discard(struct ib_mad_send_buf *buf);
bool cm_buffer_goes_to(struct ib_mad_send_buf *buf, const struct cm_address *to);
bool cm_buffer_may_address(const struct cm_device *dev);
int cm_buffer_address(struct ib_mad_send_buf *buf, bool may_sleep);

static inline struct cm_ah *cm_buffer_ah(const struct ib_mad_send_buf *buf)
{
	return buf->context[0];
}

#endif /* CM_PORT_AH_H */

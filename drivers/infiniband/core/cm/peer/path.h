/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PEER_PATH_H
#define CM_PEER_PATH_H

#include <rdma/ib_sa.h>

struct cm_device;
struct cm_packet;
struct cm_peer;
struct cm_port;
struct cm_wire_path;

/* A path says where a connection's messages and packets go. It holds a GID entry and a peer. */
struct cm_path {
	struct rdma_ah_attr attr;
	struct cm_port *port;
	struct cm_peer *peer;		/* may be NULL */
	u16 pkey_index;
	u16 data_dlid;			/* if the QP's differs; else 0 */
};

int cm_path_init(struct cm_path *path, struct cm_device *dev,
		 struct sa_path_rec *rec, const struct ib_gid_attr *sgid_attr);
int cm_path_init_from_req(struct cm_path *path, const struct cm_packet *pkt);
void cm_path_init_from_reply(struct cm_path *path, const struct cm_packet *pkt);
void cm_path_release(struct cm_path *path);
struct cm_path *cm_path_alloc(struct cm_device *dev, struct sa_path_rec *rec);
void cm_path_free(struct cm_path *path);
void cm_path_note_mac(const struct cm_path *path, const u8 *mac);
bool cm_path_has_old_mac(const struct cm_path *path);
bool cm_path_would_displace(const struct cm_path *path);
void cm_path_to_wire(const struct cm_path *path, struct cm_wire_path *wire);
bool cm_path_leads_to_sender(const struct cm_path *path, const struct cm_packet *pkt);

#endif /* CM_PEER_PATH_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* A consumer of ib_cm to copy from: see Documentation/api/sample.md. */
#ifndef SAMPLE_H
#define SAMPLE_H

#include <rdma/ib_cm_ext.h>
#include <rdma/ib_verbs.h>

#define SAMPLE_SERVICE	cpu_to_be64(0x1000000000005a3b)
#define BLOCK_BYTES	SZ_16K
#define NR_BLOCKS	16

struct sample_device {
	struct ib_device *ibdev;
	struct ib_pd *pd;
	struct dentry *folder;
	struct ib_cm_id *listener;
	/* Guards @client, and is held for each operation on it. */
	struct mutex client_lock;
	struct sample_conn *client;
	/* Guards @served. */
	struct mutex served_lock;
	struct list_head served;
	struct work_struct reap;
};

/* The private data of REQ and REP: where the peer may write */
struct sample_region {
	__be64 address;
	__be32 rkey;
} __packed;

/* The path that a client has last proposed */
struct sample_alternate {
	/* Only the work leaves NONE and LOADED, and only the handler PROPOSED. */
	enum { ALTERNATE_NONE, ALTERNATE_PROPOSED, ALTERNATE_LOADED } state;
	int migrations;			/* the next one uses it up */
	struct sa_path_rec path;
	u16 pkey_index;
};

struct sample_conn {
	struct sample_device *dev;
	struct list_head node;
	struct ib_cm_id *id;
	/* Guards @closing, and so keeps @id for sample_notify(). */
	spinlock_t id_lock;
	bool closing;
	struct completion connected;
	int error;			/* set once the connection is over */

	struct ib_cq *cq;
	struct ib_qp *qp;
	bool started, has_received;
	atomic_t nr_sends;
	struct ib_mr *mr;
	void *blocks;
	struct scatterlist mapping;
	bool mapped;
	struct sample_region remote;
	struct ib_cqe sent, awaited, received;
	/* Guards @blocks of a client, and allows one transfer at a time. */
	struct mutex transfer_lock;
	struct completion transferred;

	/* A client's path n leads from its port n + 1 to @peer[n]. */
	union ib_gid peer[2];
	bool fails_over;		/* it has both */
	atomic_t migrations;		/* the lowest bit names the path in use */
	int needs_alternate;
	struct sample_alternate alternate;
	struct ib_event_handler port_events;
	struct delayed_work failover;
};

/* connect.c */
int sample_listen(struct sample_device *dev);
void sample_stop_listening(struct sample_device *dev);
struct sample_conn *sample_connect(struct sample_device *dev,
				   const union ib_gid *peer,
				   unsigned int nr_paths);
void sample_close(struct sample_conn *conn);
void sample_fail(struct sample_conn *conn, int error);
void sample_notify(struct sample_conn *conn, enum ib_event_type event);
int sample_modify_qp(struct sample_conn *conn, enum ib_qp_state state);

/* failover.c */
void sample_failover_init(struct sample_conn *conn);
void sample_failover_start(struct sample_conn *conn);
void sample_failover_stop(struct sample_conn *conn);
void sample_migrated(struct sample_conn *conn);
void sample_answer_lap(struct sample_conn *conn);
void sample_lap_ended(struct sample_conn *conn, bool agreed);
bool sample_is_armed(struct sample_conn *conn);

static inline unsigned int sample_path_in_use(struct sample_conn *conn)
{
	return atomic_read(&conn->migrations) & 1;
}

/* path.c */
extern struct ib_sa_client sample_sa_client;
int sample_query_path(struct ib_device *ibdev, u32 port,
		      const union ib_gid *peer, struct sa_path_rec *path);
const struct ib_gid_attr *sample_route(struct ib_device *ibdev,
				       const union ib_gid *peer,
				       struct sa_path_rec *path);

/* transfer.c */
int sample_create_qp(struct sample_conn *conn);
void sample_destroy_qp(struct sample_conn *conn);
struct sample_region sample_own_region(struct sample_conn *conn);
int sample_start_qp(struct sample_conn *conn);
int sample_probe(struct sample_conn *conn);
int sample_put(struct sample_conn *conn, u32 block, const void __user *data);
int sample_get(struct sample_conn *conn, u32 block, void __user *data);

#endif /* SAMPLE_H */

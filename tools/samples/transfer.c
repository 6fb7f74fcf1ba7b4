// SPDX-License-Identifier: GPL-2.0
/*
 * The QP, and what goes over it. Each end has NR_BLOCKS blocks that the other may
 * write. Every message is an RDMA write whose immediate data says what it is:
 *
 *   PUT n    the client has written the server's block n
 *   GET n    no data; the server is to answer with
 *   DATA n   the server has written the client's block n
 *   PROBE    no data, and no answer
 */

#include <linux/bitfield.h>
#include <linux/slab.h>

#include "sample.h"

#define IMM_OPERATION	GENMASK(31, 24)
#define IMM_BLOCK	GENMASK(23, 0)
#define REGION_BYTES	(NR_BLOCKS * BLOCK_BYTES)
#define QUEUE_DEPTH	8
#define PATIENCE	(120 * HZ)

enum operation { PUT, GET, DATA, PROBE };

/* Whatever the peer asks for, each queue keeps a slot for draining the QP. */
static int post_send(struct sample_conn *conn, const struct ib_send_wr *wr)
{
	if (atomic_inc_return(&conn->nr_sends) >= QUEUE_DEPTH)
		return -ENOBUFS;
	return ib_post_send(conn->qp, wr, NULL);
}

static int post_receive(struct sample_conn *conn)
{
	struct ib_recv_wr wr = { .wr_cqe = &conn->received };

	return ib_post_recv(conn->qp, &wr, NULL);
}

/* A GET is complete with its DATA, a PUT or PROBE with the peer's ACK. */
static int post_write(struct sample_conn *conn, enum operation operation,
		      u32 block)
{
	struct ib_sge sge = {
		.addr = conn->mr->iova + block * BLOCK_BYTES,
		.length = BLOCK_BYTES,
		.lkey = conn->dev->pd->local_dma_lkey,
	};
	struct ib_rdma_wr write = {
		.wr.wr_cqe = operation == PUT || operation == PROBE ?
			     &conn->awaited : &conn->sent,
		.wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM,
		.wr.ex.imm_data = cpu_to_be32(FIELD_PREP(IMM_OPERATION, operation) |
					      FIELD_PREP(IMM_BLOCK, block)),
		.wr.sg_list = &sge,
		.wr.send_flags = IB_SEND_SIGNALED,
		.wr.num_sge = operation == PUT || operation == DATA,
		.remote_addr = be64_to_cpu(conn->remote.address) + block * BLOCK_BYTES,
		.rkey = be32_to_cpu(conn->remote.rkey),
	};

	return post_send(conn, &write.wr);
}

static void on_qp_event(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_PATH_MIG)
		sample_notify(context, event->event);
}

static void on_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct sample_conn *conn = cq->cq_context;

	atomic_dec(&conn->nr_sends);
	if (wc->status != IB_WC_SUCCESS)
		sample_fail(conn, -EIO);
	else if (wc->wr_cqe == &conn->awaited)
		complete(&conn->transferred);
}

static void on_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct sample_conn *conn = cq->cq_context;
	u32 imm = be32_to_cpu(wc->ex.imm_data);
	u32 block = FIELD_GET(IMM_BLOCK, imm);
	int err = -EIO;

	if (wc->status == IB_WC_SUCCESS &&
	    wc->opcode == IB_WC_RECV_RDMA_WITH_IMM && block < NR_BLOCKS)
		err = post_receive(conn);
	/* Data can overtake the RTU, and a QP in RTS raises no event for that. */
	if (!err && !conn->has_received) {
		conn->has_received = true;
		sample_notify(conn, IB_EVENT_COMM_EST);
	}
	if (!err && FIELD_GET(IMM_OPERATION, imm) == GET)
		err = post_write(conn, DATA, block);
	if (!err && FIELD_GET(IMM_OPERATION, imm) == DATA)
		complete(&conn->transferred);
	if (err)
		sample_fail(conn, err);
}

/* No QP error tells us of a server that dies after acknowledging a GET. */
static int await(struct sample_conn *conn)
{
	long left = wait_for_completion_killable_timeout(&conn->transferred, PATIENCE);

	return left ? min(left, 0L) : -ETIMEDOUT;
}

static int transfer(struct sample_conn *conn, enum operation operation, u32 block)
{
	int err = READ_ONCE(conn->error);

	lockdep_assert_held(&conn->transfer_lock);

	ib_dma_sync_single_for_device(conn->dev->ibdev, conn->mr->iova,
				      REGION_BYTES, DMA_BIDIRECTIONAL);
	err = err ?: post_write(conn, operation, block) ?: await(conn);
	if (err)
		sample_fail(conn, err);
	ib_dma_sync_single_for_cpu(conn->dev->ibdev, conn->mr->iova, REGION_BYTES,
				   DMA_BIDIRECTIONAL);
	return READ_ONCE(conn->error);
}

int sample_probe(struct sample_conn *conn)
{
	int err;

	mutex_lock(&conn->transfer_lock);
	err = transfer(conn, PROBE, 0);
	mutex_unlock(&conn->transfer_lock);
	return err;
}

int sample_put(struct sample_conn *conn, u32 block, const void __user *data)
{
	void *own = conn->blocks + block * BLOCK_BYTES;
	int err = -EFAULT;

	mutex_lock(&conn->transfer_lock);
	if (!copy_from_user(own, data, BLOCK_BYTES))
		err = transfer(conn, PUT, block);
	/* So that a GET can only find what has come back. */
	memset(own, 0, BLOCK_BYTES);
	mutex_unlock(&conn->transfer_lock);
	return err;
}

int sample_get(struct sample_conn *conn, u32 block, void __user *data)
{
	int err;

	mutex_lock(&conn->transfer_lock);
	err = transfer(conn, GET, block);
	if (!err && copy_to_user(data, conn->blocks + block * BLOCK_BYTES, BLOCK_BYTES))
		err = -EFAULT;
	mutex_unlock(&conn->transfer_lock);
	return err;
}

struct sample_region sample_own_region(struct sample_conn *conn)
{
	return (struct sample_region){
		.address = cpu_to_be64(conn->mr->iova),
		.rkey = cpu_to_be32(conn->mr->rkey),
	};
}

/* The QP is in RTS. Opens our blocks to the peer, who is yet to hear of them. */
int sample_start_qp(struct sample_conn *conn)
{
	struct ib_reg_wr reg = {
		.wr.wr_cqe = &conn->awaited,
		.wr.opcode = IB_WR_REG_MR,
		.wr.send_flags = IB_SEND_SIGNALED,
		.mr = conn->mr,
		.key = conn->mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	int i, err = post_send(conn, &reg.wr);

	conn->started = true;
	for (i = 0; i < QUEUE_DEPTH - 1 && !err; i++)
		err = post_receive(conn);
	return err ?: await(conn) ?: READ_ONCE(conn->error);
}

static int create_region(struct sample_conn *conn)
{
	struct ib_mr *mr;

	conn->blocks = (void *)__get_free_pages(GFP_KERNEL | __GFP_ZERO,
						get_order(REGION_BYTES));
	if (!conn->blocks)
		return -ENOMEM;
	sg_init_one(&conn->mapping, conn->blocks, REGION_BYTES);
	conn->mapped = ib_dma_map_sg(conn->dev->ibdev, &conn->mapping, 1,
				     DMA_BIDIRECTIONAL);
	if (!conn->mapped)
		return -ENOMEM;
	mr = ib_alloc_mr(conn->dev->pd, IB_MR_TYPE_MEM_REG, REGION_BYTES / PAGE_SIZE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	conn->mr = mr;
	return ib_map_mr_sg(mr, &conn->mapping, 1, NULL, PAGE_SIZE) == 1 ? 0 : -EIO;
}

static int create_queues(struct sample_conn *conn)
{
	struct ib_qp_init_attr attr = {
		.event_handler = on_qp_event,
		.qp_context = conn,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	cq = ib_alloc_cq_any(conn->dev->ibdev, conn, 2 * QUEUE_DEPTH,
			     IB_POLL_UNBOUND_WORKQUEUE);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	conn->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(conn->dev->pd, &attr);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	conn->qp = qp;
	return 0;
}

/* Also undoes a part of sample_create_qp(). */
void sample_destroy_qp(struct sample_conn *conn)
{
	/* Only a QP that has left RESET can be drained, or needs to be. */
	if (conn->started)
		ib_drain_qp(conn->qp);
	if (conn->qp)
		ib_destroy_qp(conn->qp);
	if (conn->cq)
		ib_free_cq(conn->cq);
	if (conn->mr)
		ib_dereg_mr(conn->mr);
	if (conn->mapped)
		ib_dma_unmap_sg(conn->dev->ibdev, &conn->mapping, 1, DMA_BIDIRECTIONAL);
	free_pages((unsigned long)conn->blocks, get_order(REGION_BYTES));
}

int sample_create_qp(struct sample_conn *conn)
{
	int err;

	conn->sent.done = on_done;
	conn->awaited.done = on_done;
	conn->received.done = on_received;
	err = create_region(conn) ?: create_queues(conn);
	if (err)
		sample_destroy_qp(conn);
	return err;
}

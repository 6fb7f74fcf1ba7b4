// SPDX-License-Identifier: GPL-2.0
/*
 * One end of an rdma_cm connection or SIDR lookup. It prints a line for each
 * event, and runs until it is killed, so that late events are seen too.
 *
 * On a connection the server sends a pattern and the client returns it. The
 * server goes first so that nothing can overtake a lost RTU. After a lookup
 * the client sends the pattern as a datagram.
 */
#include <err.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#define RESOLVE_TIMEOUT_MS	60000
/* On RoCE the REQ's interval includes this ACK timeout, of 65 s. */
#define LONG_ACK_TIMEOUT	24
#define DATAGRAM_SIZE		512
/* Several packets, so that both ends must agree on the MTU. */
#define MESSAGE_SIZE		16384

#define must(expr) do { if (!(expr)) err(1, "%s", #expr); } while (0)

static const char usage[] =
	"usage: peer [-surwdla] [-q QPN] [-n COUNT] [-p DATA] ADDRESS PORT\n"
	"  -s  be the server\n"
	"  -u  use SIDR and a datagram\n"
	"  -r  reject requests\n"
	"  -w  wait for SIGUSR1 before answering a request\n"
	"  -d  disconnect once the pattern has gone both ways\n"
	"  -l  repeat a REQ only after more than a minute\n"
	"  -a  on SIGUSR1, destroy the connection and at once make another (needs -q)\n"
	"  -q  claim this QPN, with no QP and no pattern\n"
	"  -n  make so many connections, one after another (needs -q)\n"
	"  -p  private data of the request or answer";

static bool server, datagram, rejects, waits, disconnects, leisurely, again;
static uint32_t qpn;
static int calls_left = 1;
static struct sockaddr *address;
static const char *private_data = "";
static sigset_t go_ahead;

static struct rdma_cm_id *connection, *successor;
static struct ibv_comp_channel *completions;
static struct ibv_cq *cq;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct {
	char out[MESSAGE_SIZE];
	char in[MESSAGE_SIZE];
} buffers;

static void open_device(struct ibv_context *device)
{
	for (int i = 0; i < MESSAGE_SIZE; i++)
		buffers.out[i] = i % 251;

	pd = ibv_alloc_pd(device);
	must(pd);
	mr = ibv_reg_mr(pd, &buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE);
	must(mr);
	completions = ibv_create_comp_channel(device);
	must(completions);
	cq = ibv_create_cq(device, 16, NULL, completions, 0);
	must(cq && !ibv_req_notify_cq(cq, 0));
}

static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = id->qp_type,
		.sq_sig_all = 1,
	};

	connection = id;
	if (qpn)
		return;
	must(!rdma_create_qp(id, pd, &attr));
	must(!rdma_post_recv(id, NULL, buffers.in, MESSAGE_SIZE, mr));
}

static void send_message(void)
{
	must(!rdma_post_send(connection, NULL, buffers.out, MESSAGE_SIZE, mr, 0));
}

static void send_datagram(struct rdma_ud_param *to)
{
	struct ibv_ah *ah = ibv_create_ah(pd, &to->ah_attr);

	must(ah && to->qkey == RDMA_UDP_QKEY);
	must(!rdma_post_ud_send(connection, NULL, buffers.out, DATAGRAM_SIZE,
				mr, 0, ah, to->qp_num));
}

static void received(size_t length)
{
	size_t header = datagram ? sizeof(struct ibv_grh) : 0;
	size_t size = datagram ? DATAGRAM_SIZE : MESSAGE_SIZE;

	if (length != header + size || memcmp(buffers.in + header, buffers.out, size))
		errx(1, "the data is wrong");
	puts("verified");
	if (!server)
		send_message();
}

static void poll_completions(void)
{
	static int done;
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) > 0) {
		/* The other end's DREQ may overtake its last acknowledgement. */
		if (wc.status == IBV_WC_WR_FLUSH_ERR)
			continue;
		if (wc.status)
			errx(1, "completion: %s", ibv_wc_status_str(wc.status));
		if (wc.opcode == IBV_WC_RECV)
			received(wc.byte_len);
		if (++done == 2 && disconnects)
			must(!rdma_disconnect(connection));
	}
}

static struct rdma_conn_param parameters(void)
{
	return (struct rdma_conn_param) {
		.private_data = private_data,
		.private_data_len = strlen(private_data),
		.retry_count = 7,
		.rnr_retry_count = 7,
		.qp_num = qpn,
	};
}

static void await_go_ahead(void)
{
	int signal;

	must(!sigwait(&go_ahead, &signal));
}

/* Returns an id that is ready to listen or to connect. */
static struct rdma_cm_id *new_id(struct rdma_event_channel *events)
{
	uint8_t timeout = LONG_ACK_TIMEOUT;
	struct rdma_cm_id *id;

	/* Without a channel, an id's calls wait for their outcome. */
	must(!rdma_create_id(NULL, &id, NULL, datagram ? RDMA_PS_UDP : RDMA_PS_TCP));
	if (leisurely)
		must(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
				      &timeout, sizeof(timeout)));
	if (server) {
		must(!rdma_bind_addr(id, address) && id->verbs);
	} else {
		must(!rdma_resolve_addr(id, NULL, address, RESOLVE_TIMEOUT_MS));
		must(!rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	}
	must(!rdma_migrate_id(id, events));
	return id;
}

static void call(struct rdma_cm_id *id)
{
	struct rdma_conn_param param = parameters();

	create_qp(id);
	must(!rdma_connect(id, &param));
}

static void call_again(void)
{
	await_go_ahead();
	must(!rdma_destroy_id(connection));
	call(successor);
	successor = NULL;
}

static void answer(struct rdma_cm_id *id)
{
	struct rdma_conn_param param = parameters();

	if (waits)
		await_go_ahead();
	if (rejects) {
		must(!rdma_reject(id, private_data, strlen(private_data)));
		return;
	}
	create_qp(id);
	must(!rdma_accept(id, &param));
	/* The server's last connection may not have ended yet. */
	if (qpn)
		qpn++;
}

static void print_event(const struct rdma_cm_event *event)
{
	const char *data = datagram ? event->param.ud.private_data :
				      event->param.conn.private_data;
	int length = datagram ? event->param.ud.private_data_len :
				event->param.conn.private_data_len;

	printf("%s", rdma_event_str(event->event) + strlen("RDMA_CM_EVENT_"));
	if (event->status)
		printf(" status=%d", event->status);
	if (length && *data)
		printf(" data=%.*s", length, data);
	putchar('\n');
}

static void handle_event(struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		must(!rdma_establish(event->id));
		print_event(event);
		return;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		print_event(event);
		answer(event->id);
		return;
	case RDMA_CM_EVENT_ESTABLISHED:
		print_event(event);
		if (datagram)
			send_datagram(&event->param.ud);
		else if (server && !qpn)
			send_message();
		return;
	case RDMA_CM_EVENT_DISCONNECTED:
		print_event(event);
		/* rdma_cm sends the DREP only when told to. */
		if (!disconnects)
			must(!rdma_disconnect(event->id));
		return;
	default:
		print_event(event);
	}
}

static void take_event(struct rdma_event_channel *events)
{
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;

	must(!rdma_get_cm_event(events, &event));
	handle_event(event);
	type = event->event;
	id = event->id;
	must(!rdma_ack_cm_event(event));
	/* Stock ignores a repeated DREQ for an id that is kept past timewait. */
	if (type == RDMA_CM_EVENT_TIMEWAIT_EXIT) {
		if (id->qp)
			rdma_destroy_qp(id);
		must(!rdma_destroy_id(id));
	}
	if (type == RDMA_CM_EVENT_CONNECT_RESPONSE && successor)
		call_again();
	if (type == RDMA_CM_EVENT_CONNECT_RESPONSE && --calls_left > 0) {
		qpn++;
		call(new_id(events));
	}
}

static void run(struct rdma_event_channel *events)
{
	struct pollfd fds[] = {
		{ .fd = completions->fd, .events = POLLIN },
		{ .fd = events->fd, .events = POLLIN },
	};
	void *context;

	for (;;) {
		must(poll(fds, 2, -1) > 0);
		if (fds[0].revents) {
			must(!ibv_get_cq_event(completions, &cq, &context));
			must(!ibv_req_notify_cq(cq, 0));
		}
		/* First, or a DREQ could be reported ahead of earlier data. */
		poll_completions();
		if (fds[1].revents)
			take_event(events);
	}
}

static struct sockaddr *parse_arguments(int argc, char **argv)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	struct addrinfo *found;
	int option;

	while ((option = getopt(argc, argv, "surwdlaq:n:p:")) != -1) {
		server |= option == 's';
		datagram |= option == 'u';
		rejects |= option == 'r';
		waits |= option == 'w';
		disconnects |= option == 'd';
		leisurely |= option == 'l';
		again |= option == 'a';
		if (option == 'q')
			qpn = atoi(optarg);
		if (option == 'n')
			calls_left = atoi(optarg);
		if (option == 'p')
			private_data = optarg;
		if (option == '?')
			errx(2, "%s", usage);
	}
	if (argc - optind != 2 || ((again || calls_left > 1) && !qpn) ||
	    getaddrinfo(argv[optind], argv[optind + 1], &hints, &found))
		errx(2, "%s", usage);
	return found->ai_addr;
}

int main(int argc, char **argv)
{
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;

	address = parse_arguments(argc, argv);
	setlinebuf(stdout);
	sigaddset(&go_ahead, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go_ahead, NULL);

	events = rdma_create_event_channel();
	must(events);
	id = new_id(events);
	if (again)
		successor = new_id(events);
	open_device(id->verbs);

	if (server) {
		must(!rdma_listen(id, 8));
		puts("listening");
	} else {
		call(id);
	}
	run(events);
}
